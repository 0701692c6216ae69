package testbed

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

// Disk is a small file system, in a mount namespace of its own that ends with the test.
type Disk struct {
	bed *Bed
	// Dir is where it is mounted, for the commands that have Entered. Outside is the same directory, for any other.
	Dir, Outside string
	holder       int
}

// Disk mounts a tmpfs with the given options in a directory of the bed.
func (b *Bed) Disk(name, options string) *Disk {
	b.t.Helper()
	d := &Disk{bed: b, Dir: b.Mkdir(name)}
	b.Spawn("unshare", "-Urm", "sh", "-ec", `mount -t tmpfs -o "$1" disk "$0"; echo $$ > "$0.pid"; exec sleep 86400`, d.Dir, options)
	d.holder = b.PID(name + ".pid")
	d.Outside = fmt.Sprintf("/proc/%d/root%s", d.holder, d.Dir)
	return d
}

// Enter has the bed's agentsctl commands, and all that they start, see the disk at Dir.
func (d *Disk) Enter() {
	b := d.bed
	b.Program = b.Write(d.Dir+".enter", fmt.Sprintf("#!/bin/sh\nexec nsenter -t %d -U -m --preserve-credentials env -C \"$BED\" %q \"$@\"\n", d.holder, b.Program))
}

// SSHD is Bed.SSHD for a machine that sees the disk at Dir. It needs root.
func (d *Disk) SSHD(name string) *SSHD {
	d.bed.t.Helper()
	return d.bed.sshd(name, []string{d.bed.installed("nsenter"), "-t", fmt.Sprint(d.holder), "-m"}, nil)
}

// Fill takes every block that is free.
func (d *Disk) Fill() {
	d.bed.t.Helper()
	filler, err := os.OpenFile(filepath.Join(d.Outside, "filler"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	d.bed.check(err)
	defer filler.Close()
	for block := make([]byte, 1<<20); err == nil; {
		_, err = filler.Write(block)
	}
	if !errors.Is(err, syscall.ENOSPC) {
		d.bed.t.Fatal(err)
	}
}

// Free undoes Fill. It also removes a filler that a step has made, be it a file or a directory.
func (d *Disk) Free() {
	d.bed.t.Helper()
	d.bed.check(os.RemoveAll(filepath.Join(d.Outside, "filler")))
}

// OnDisk gives a node that has yet to start a Disk of its own for its data.
func (n *Node) OnDisk(options string) *Disk {
	n.Disk = n.cluster.bed.Disk("disk-of-"+n.Name, options)
	n.cluster.bed.check(os.Symlink(n.cluster.bed.Mkdir(n.Disk.Outside+"/data"), n.Data()))
	return n.Disk
}
