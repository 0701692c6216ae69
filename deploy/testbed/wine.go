package testbed

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

const (
	winePath       = "/usr/lib/wine/wine64"
	wineServerPath = "/usr/lib/wine/wineserver64"
)

// Wine stands in for a Windows machine. It is not one: it has no symlinks or junctions, no
// rights on files, and a cmd.exe of its own, and its locks bar no reader.
type Wine struct {
	bed *Bed
	// run runs its arguments with Wine's settings.
	run string
}

// randomLibrary is the one library that Go needs and Wine 8 lacks. It only forwards to the older call.
const randomLibrary = "LIBRARY bcryptprimitives.dll\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n"

// Wine starts one, with a drive C: in the bed. A missing Wine fails the test.
func (b *Bed) Wine() *Wine {
	b.t.Helper()
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		b.t.Skip("Wine runs these programs only on Linux for amd64")
	}
	b.installed(winePath + "-preloader")
	// Without mscoree and mshtml, Wine does not offer to download Mono and Gecko.
	w := &Wine{b, b.Write("wine/run", fmt.Sprintf(`#!/bin/sh
export WINEPREFIX=%q TMPDIR=%q WINEDEBUG=-all WINEDLLOVERRIDES=mscoree,mshtml,winemenubuilder.exe= LC_ALL=C.UTF-8
exec "$@"
`, b.Mkdir("wine/prefix"), b.Mkdir("wine/tmp")))}
	b.t.Cleanup(func() { b.Spawn(w.run, wineServerPath, "--kill").Wait() })
	// Wine's own services keep the output of whoever starts them, so that is a file.
	b.Shell("wine", fmt.Sprintf(`ld -m i386pep --shared -e 0 -o random.dll %q
		./run %s --persistent >boot.log 2>&1
		./run %s winecfg -v win10 >>boot.log 2>&1 || { cat boot.log; exit 1; }
		cp random.dll prefix/drive_c/windows/system32/bcryptprimitives.dll`, b.Write("wine/random.def", randomLibrary), wineServerPath, winePath))
	return w
}

// Path returns where a path on drive C: is in the bed.
func (w *Wine) Path(onC string) string { return filepath.Join(w.bed.Path("wine/prefix/drive_c"), onC) }

// Go runs a go command that builds for Wine.
func (w *Wine) Go(verb string, args ...string) {
	w.bed.t.Helper()
	cmd := exec.Command("go", append([]string{verb, "-buildvcs=false", "-tags=wine", "-ldflags=-s -checklinkname=0"}, args...)...)
	cmd.Dir = repository
	cmd.Env = append(os.Environ(), "GOOS=windows", "GOARCH=amd64", "CGO_ENABLED=0")
	if output, err := cmd.CombinedOutput(); err != nil {
		w.bed.t.Fatalf("%v: %v\n%s", cmd.Args, err, output)
	}
}

// Start starts a program that is on drive C:.
func (w *Wine) Start(onC string, args ...string) *Process {
	w.bed.t.Helper()
	return w.bed.Spawn(w.run, append([]string{winePath, `C:\` + strings.ReplaceAll(onC, "/", `\`)}, args...)...)
}

// SSHD starts a server whose sessions are served as on Windows, with cmd.exe for a shell.
func (w *Wine) SSHD(name string) *SSHD {
	w.bed.t.Helper()
	w.Go("build", "-o", w.Path("winsession.exe"), "./deploy/testbed/winsession")
	return w.bed.SSHD(name, "Subsystem sftp sftp-server.exe", fmt.Sprintf(`ForceCommand exec %q %s 'C:\winsession.exe'`, w.run, winePath))
}
