package testbed

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/klauspost/compress/zstd"
)

// Pack writes a .tar.zst of some paths of the bed, with no owners.
func (b *Bed) Pack(archive string, paths ...string) {
	b.t.Helper()
	var packed bytes.Buffer
	compressed, err := zstd.NewWriter(&packed, zstd.WithEncoderLevel(zstd.SpeedBestCompression))
	b.check(err)
	out := tar.NewWriter(compressed)
	for _, top := range paths {
		b.check(filepath.Walk(b.Path(top), func(path string, info fs.FileInfo, err error) error {
			b.check(err)
			target, _ := os.Readlink(path)
			header, err := tar.FileInfoHeader(info, target)
			b.check(err)
			header.Uid, header.Gid, header.Uname, header.Gname = 0, 0, "", ""
			header.Name, err = filepath.Rel(b.Dir, path)
			if err = errors.Join(err, out.WriteHeader(header)); err == nil && info.Mode().IsRegular() {
				_, err = io.WriteString(out, b.Read(path))
			}
			return err
		}))
	}
	b.check(errors.Join(out.Close(), compressed.Close()))
	b.check(os.WriteFile(archive, packed.Bytes(), 0o644))
}

// Unpack puts what Pack wrote in the bed.
func (b *Bed) Unpack(archive string) {
	b.t.Helper()
	packed, err := os.ReadFile(archive)
	b.check(err)
	compressed, err := zstd.NewReader(bytes.NewReader(packed))
	b.check(err)
	defer compressed.Close()
	for in := tar.NewReader(compressed); ; {
		header, err := in.Next()
		if errors.Is(err, io.EOF) {
			return
		}
		b.check(err)
		b.Mkdir(filepath.Dir(header.Name))
		switch header.Typeflag {
		case tar.TypeSymlink:
			b.check(os.Symlink(header.Linkname, b.Path(header.Name)))
			continue
		case tar.TypeDir:
			b.Mkdir(header.Name)
		default:
			content, err := io.ReadAll(in)
			b.check(err)
			b.Write(header.Name, string(content))
		}
		b.check(os.Chmod(b.Path(header.Name), header.FileInfo().Mode()))
	}
}
