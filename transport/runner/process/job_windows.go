package process

import (
	"cmp"
	"errors"
	"os"
	"os/exec"
	"unsafe"

	"golang.org/x/sys/windows"
)

// Calls that package windows lacks.
var (
	kernel32        = windows.NewLazySystemDLL("kernel32.dll")
	isProcessInJob  = kernel32.NewProc("IsProcessInJob")
	setCtrlHandler  = kernel32.NewProc("SetConsoleCtrlHandler")
	ntResumeProcess = windows.NewLazySystemDLL("ntdll.dll").NewProc("NtResumeProcess")
)

// killedCode is what a shell reports for SIGKILL, so that a killed run reads alike everywhere.
const killedCode = 137

// Job is a Windows job object: a set of processes that their descendants cannot leave. They all end when the job is closed, which
// also happens when its holder dies.
type Job struct{ handle windows.Handle }

// NewJob returns an empty Job.
func NewJob() (Job, error) {
	handle, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return Job{}, os.NewSyscallError("creating a job", err)
	}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	// A crash would otherwise wait on a dialog that nobody can see.
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | windows.JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION
	if err := setLimits(handle, uintptr(unsafe.Pointer(&limits)), unsafe.Sizeof(limits)); err != nil {
		return Job{}, errors.Join(os.NewSyscallError("limiting a job", err), windows.CloseHandle(handle))
	}
	return Job{handle}, nil
}

// The wrappers of package windows take a pointer as a number, which would go stale if the stack moved.
//
//go:uintptrescapes
func setLimits(job windows.Handle, limits, size uintptr) error {
	_, err := windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation, limits, uint32(size))
	return err
}

//go:uintptrescapes
func query(job windows.Handle, class int32, into, size uintptr) error {
	return os.NewSyscallError("asking about a job", windows.QueryInformationJobObject(job, class, into, uint32(size), nil))
}

// Start starts a Command, which executes nothing until it is in the job.
func (j Job) Start(cmd *exec.Cmd) error {
	cmd.SysProcAttr.CreationFlags |= windows.CREATE_SUSPENDED
	if err := cmd.Start(); err != nil {
		return err
	}
	var refused error
	err := cmd.Process.WithHandle(func(handle uintptr) {
		refused = windows.AssignProcessToJobObject(j.handle, windows.Handle(handle))
		if refused != nil {
			return
		}
		if status, _, _ := ntResumeProcess.Call(handle); status != 0 {
			refused = windows.NTStatus(status)
		}
	})
	if err = cmp.Or(err, refused); err != nil {
		_, _ = cmd.Process.Kill(), cmd.Wait()
	}
	return os.NewSyscallError("putting it in a job", err)
}

// Empty reports whether no process is left.
func (j Job) Empty() (bool, error) {
	var accounts struct { // JOBOBJECT_BASIC_ACCOUNTING_INFORMATION
		_            [4]int64
		_, _, active uint32
		_            uint32
	}
	err := query(j.handle, windows.JobObjectBasicAccountingInformation, uintptr(unsafe.Pointer(&accounts)), unsafe.Sizeof(accounts))
	return accounts.active == 0, err
}

// Kill tells every process to end, and does not wait.
func (j Job) Kill() error {
	return os.NewSyscallError("ending a job", windows.TerminateJobObject(j.handle, killedCode))
}

// Close kills whatever is left.
func (j Job) Close() error { return windows.CloseHandle(j.handle) }

func inJob() bool {
	var inside int32
	_, _, _ = isProcessInJob.Call(uintptr(windows.CurrentProcess()), 0, uintptr(unsafe.Pointer(&inside)))
	return inside != 0
}

// Settle sets up a process that StartDetached started. Afterwards every descendant ends when this process does, even a descendant
// that is not yet in a Job, and they all share a UTF-8 console.
func Settle() error {
	// Breaking away leaves only the jobs that allow it. It reports no error if an outer job does not, so check for such a job.
	var outer windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	if inJob() && query(0, windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(&outer)), unsafe.Sizeof(outer)) == nil &&
		outer.BasicLimitInformation.LimitFlags&windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE != 0 {
		return ErrBound
	}
	const utf8 = 65001
	_, _ = windows.SetConsoleCP(utf8), windows.SetConsoleOutputCP(utf8) // Only text beyond ASCII depends on it.
	_, _, _ = setCtrlHandler.Call(0, 0)                                 // Enable Ctrl-C. sshd's children ignore it, and that is inherited.
	own, err := NewJob()
	if err != nil {
		return err
	}
	return os.NewSyscallError("joining a job", windows.AssignProcessToJobObject(own.handle, windows.CurrentProcess()))
}

// Interrupt sends Ctrl-C to every process on the caller's console, itself included. It is the
// nearest that Windows has to TERM.
func Interrupt() error { return windows.GenerateConsoleCtrlEvent(windows.CTRL_C_EVENT, 0) }
