package process

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

type info struct {
	Identity
	parent int
	name   string
}

// DisownOrphans has nothing to undo.
func DisownOrphans() {}

// BlocksWrittenByChildren returns -1 for unknown.
func BlocksWrittenByChildren() int64 { return -1 }

// listedAs returns the name under which a program appears in the process list.
func listedAs(program string) string {
	return strings.TrimSuffix(strings.ToLower(filepath.Base(program)), ".exe")
}

// list leaves Birth empty. Reading it needs a handle, which cannot be opened for another user's process.
func list() ([]info, error) {
	snapshot, err := windows.CreateToolhelp32Snapshot(windows.TH32CS_SNAPPROCESS, 0)
	if err != nil {
		return nil, err
	}
	defer windows.CloseHandle(snapshot) //nolint:errcheck // It was only read.
	var all []info
	entry := windows.ProcessEntry32{Size: uint32(unsafe.Sizeof(windows.ProcessEntry32{}))}
	for err = windows.Process32First(snapshot, &entry); err == nil; err = windows.Process32Next(snapshot, &entry) {
		all = append(all, info{
			Identity: Identity{PID: int(entry.ProcessID)}, parent: int(entry.ParentProcessID), name: listedAs(windows.UTF16ToString(entry.ExeFile[:])),
		})
	}
	if !errors.Is(err, windows.ERROR_NO_MORE_FILES) {
		return nil, err
	}
	return all, nil
}

func inspect(pid int) (info, error) {
	handle, err := windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION|windows.SYNCHRONIZE, false, uint32(pid))
	if err != nil {
		return info{}, err
	}
	defer windows.CloseHandle(handle) //nolint:errcheck // It was only read.
	if state, _ := windows.WaitForSingleObject(handle, 0); state == windows.WAIT_OBJECT_0 {
		return info{}, os.ErrProcessDone
	}
	var born, unused windows.Filetime
	if err := windows.GetProcessTimes(handle, &born, &unused, &unused, &unused); err != nil {
		return info{}, err
	}
	var basic windows.PROCESS_BASIC_INFORMATION // If the query fails, the parent stays 0.
	_ = windows.NtQueryInformationProcess(handle, windows.ProcessBasicInformation, unsafe.Pointer(&basic), uint32(unsafe.Sizeof(basic)), nil)
	id := Identity{PID: pid, Birth: fmt.Sprintf("%020d", born.Nanoseconds())} // Padded so that births sort as text.
	return info{Identity: id, parent: int(basic.InheritedFromUniqueProcessId)}, nil
}

// Stop ends the Command and its descendants at once, and returns when they are gone. A run's
// job has killed them along with its shim, so this is mostly a wait for that to take effect.
func (f Family) Stop(ctx context.Context, _ time.Duration) error {
	if f.Command.Birth == "" || Identify(f.Command.PID) != f.Command {
		return nil
	}
	all, err := list()
	if err != nil {
		return fmt.Errorf("listing processes: %w", err)
	}
	members := []Identity{f.Command}
	for i := 0; i < len(members); i++ {
		for _, p := range all {
			if p.parent != members[i].PID || p.PID == os.Getpid() {
				continue
			}
			// Either pid may have been reused, and a process keeps its parent's pid after the parent has ended.
			if child, err := inspect(p.PID); err == nil && child.parent == p.parent && child.Birth >= members[i].Birth {
				members = append(members, child.Identity)
			}
		}
	}
	for _, member := range members {
		for member.kill() {
			select {
			case <-ctx.Done():
				return fmt.Errorf("the run's process %d will not end: %w", member.PID, ctx.Err())
			case <-time.After(5 * time.Millisecond):
			}
		}
	}
	return nil
}

// kill reports whether the process was still there. While a handle is held, its pid is not reused.
func (id Identity) kill() bool {
	handle, err := os.FindProcess(id.PID)
	if err != nil {
		return Identify(id.PID) == id
	}
	defer handle.Release() //nolint:errcheck // It only closes the handle.
	there := Identify(id.PID) == id
	if there {
		_ = handle.Kill() // A failure shows as a process that stays.
	}
	return there
}
