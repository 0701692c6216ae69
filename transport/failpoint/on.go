//go:build failpoints

package failpoint

import (
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"time"
)

// Reach looks in $AGENTSCTL_FAILPOINTS. While NAME.panic exists, it panics, and
// NAME.panic-once makes it do so one time. While NAME.kill exists, the process kills
// itself with SIGKILL. If NAME.pause exists, it renames that to NAME.paused
// and waits until the test has removed it.
func Reach(name string) {
	dir := os.Getenv("AGENTSCTL_FAILPOINTS")
	if dir == "" {
		return
	}
	point := filepath.Join(dir, name)
	if exists(point+".panic") || os.Remove(point+".panic-once") == nil {
		panic("failpoint " + name)
	}
	if exists(point + ".kill") {
		killSelf()
	}
	if os.Rename(point+".pause", point+".paused") != nil {
		return
	}
	for exists(point + ".paused") {
		time.Sleep(2 * time.Millisecond)
	}
}

// Off reports whether a test has switched a safeguard off, with the file NAME.off.
func Off(name string) bool {
	dir := os.Getenv("AGENTSCTL_FAILPOINTS")
	return dir != "" && exists(filepath.Join(dir, name+".off"))
}

// DetectRaces replaces the process with its twin that has the race detector, if a test has put one beside it.
// So a controller has the detector, and the many short commands of a test do not pay for starting it.
func DetectRaces() {
	if self, err := os.Executable(); err == nil && exists(self+"-race") {
		panic(syscall.Exec(self+"-race", os.Args, os.Environ()))
	}
}

var counting sync.Mutex

// Write comes before each write of a checkpoint, a restore or an apply. write.kill and
// write.full each hold a number of writes to let pass. Then the first has the process
// killed, once; the second fails every write as a full disk would, until it is removed.
func Write() error {
	Overwrite()
	if countDown("write.full") {
		return syscall.ENOSPC
	}
	return nil
}

// Overwrite is Write for one that needs no space: in place, a rename, a removal or a mode.
func Overwrite() {
	if countDown("write.kill") {
		_ = os.Remove(filepath.Join(os.Getenv("AGENTSCTL_FAILPOINTS"), "write.kill"))
		killSelf()
	}
}

func killSelf() {
	if self, err := os.FindProcess(os.Getpid()); err == nil {
		_ = self.Kill()
	}
	select {}
}

// countDown reports whether the file holds 0, and otherwise takes one off.
func countDown(name string) bool {
	dir := os.Getenv("AGENTSCTL_FAILPOINTS")
	if dir == "" {
		return false
	}
	counting.Lock()
	defer counting.Unlock()
	path := filepath.Join(dir, name)
	text, _ := os.ReadFile(path)
	left, err := strconv.Atoi(string(text))
	if err == nil && left > 0 {
		_ = os.WriteFile(path, []byte(strconv.Itoa(left-1)), 0o600)
	}
	return err == nil && left == 0
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
