package checkpoint

import (
	"os"
	"slices"
)

// names lists a directory through package os. On macOS ReadDirent is emulated, and rereads the directory from
// its start at each call.
func (fd descriptor) names() ([]string, error) {
	again, err := fd.openDir(".")
	if err != nil {
		return nil, err
	}
	dir := os.NewFile(uintptr(again), ".")
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	slices.Sort(names)
	return names, err
}
