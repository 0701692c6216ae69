package cluster

import (
	"errors"
	"io"
	"os"
	"path/filepath"
)

// replaceFile writes a file durably. After a crash or an error, the path has its old content or the new.
func replaceFile(path string, content io.Reader) error {
	file, err := os.OpenFile(path+".tmp", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	return syncDir(filepath.Dir(path))
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// output is what a function writes, as a reader. Close waits for that function.
type output struct {
	*io.PipeReader
	done chan struct{}
}

func streamOf(write func(io.Writer) error) io.ReadCloser {
	from, to := io.Pipe()
	s := output{from, make(chan struct{})}
	go func() {
		defer close(s.done)
		to.CloseWithError(write(to))
	}()
	return s
}

func (s output) Close() error {
	err := s.PipeReader.Close()
	<-s.done
	return err
}
