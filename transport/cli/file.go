package cli

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"agentsctl/domain/document"
	"agentsctl/domain/fault"
)

// descriptorPath matches what a shell gives for a process substitution.
var descriptorPath = regexp.MustCompile(`^/(dev|proc/[^/]+)/fd/\d+$`)

// readFile returns a file, and the directory against which relative paths in it are resolved. That is the file's own directory
// or, for a stream, the current one. It reads at most one byte past the size limit, which is enough for the parser to refuse a
// file that is too large.
func readFile(path string) (file document.File, dir string, err error) {
	file.Name, dir = path, filepath.Dir(path)
	in := os.Stdin
	if path == "-" || path == "/dev/stdin" {
		file.Name, dir = "stdin", "."
	} else if in, err = os.Open(path); err == nil {
		defer in.Close()
		if info, err := in.Stat(); descriptorPath.MatchString(path) || err == nil && !info.Mode().IsRegular() {
			file.Name, dir = "input", "."
		}
	}
	if err == nil {
		file.Data, err = io.ReadAll(io.LimitReader(in, document.MaxBytes+1))
	}
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		return file, "", fault.New(fault.Invalid, "cannot read %s: %v; give the path of a YAML file", path, pathError.Err)
	}
	dir, err = filepath.Abs(dir)
	return file, dir, err
}
