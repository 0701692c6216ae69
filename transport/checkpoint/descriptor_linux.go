package checkpoint

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"
)

func (fd descriptor) names() (names []string, err error) {
	var buffer [8 << 10]byte
	for {
		switch n, err := unix.ReadDirent(int(fd), buffer[:]); {
		case errors.Is(err, unix.EINTR):
		case err != nil || n == 0:
			slices.Sort(names)
			return names, err
		default:
			_, _, names = unix.ParseDirent(buffer[:n], -1, names)
		}
	}
}
