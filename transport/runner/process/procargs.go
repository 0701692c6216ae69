//go:build unix

package process

import (
	"encoding/binary"
	"strings"
)

// afterArguments returns the environment in macOS's kern.procargs2, which holds the number of arguments, the program's path,
// padding, the arguments, and then the variables. The arguments are skipped, so that an unrelated process is not taken for part
// of a run because an argument looks like the run's marker.
func afterArguments(block []byte) []string {
	const countSize = 4
	if len(block) < countSize {
		return nil
	}
	_, rest, _ := strings.Cut(string(block[countSize:]), "\x00")
	words := strings.Split(strings.TrimLeft(rest, "\x00"), "\x00")
	return words[min(int(binary.NativeEndian.Uint32(block)), len(words)):]
}
