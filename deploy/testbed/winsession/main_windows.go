// Command winsession does under Wine what Windows' OpenSSH server does with a session: it serves
// SFTP with paths such as /C:/Users, or has cmd.exe run a command in a job that ends with it.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"unsafe"

	"github.com/pkg/sftp"
	"golang.org/x/sys/windows"
)

var limits = windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION{BasicLimitInformation: windows.JOBOBJECT_BASIC_LIMIT_INFORMATION{
	LimitFlags: windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | windows.JOB_OBJECT_LIMIT_BREAKAWAY_OK,
}}

func main() {
	if err := serve(os.Getenv("SSH_ORIGINAL_COMMAND")); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func serve(command string) error {
	if err := os.Chdir(os.Getenv("USERPROFILE")); err != nil {
		return err
	}
	if command == "sftp-server.exe" {
		server, err := sftp.NewServer(struct {
			io.Reader
			io.WriteCloser
		}{os.Stdin, os.Stdout})
		if err != nil {
			return err
		}
		return server.Serve()
	}
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return err
	}
	_, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	if err := errors.Join(err, windows.AssignProcessToJobObject(job, windows.CurrentProcess())); err != nil {
		return err
	}
	const shell = `c:\windows\system32\cmd.exe`
	cmd := exec.Command(shell)
	cmd.SysProcAttr = &syscall.SysProcAttr{CmdLine: `"` + shell + `" /c "` + command + `"`, CreationFlags: windows.CREATE_NEW_PROCESS_GROUP}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	return cmd.Run()
}
