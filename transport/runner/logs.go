package runner

import (
	"context"
	"errors"
	"io"
	"os"

	"agentsctl/transport/runner/disk"
)

// ReadLog asks for up to Limit bytes of a file in a run's directory.
type ReadLog struct {
	Dir, File string
	Offset    int64
	Limit     int
}

// LogPart answers ReadLog.
type LogPart struct {
	Data []byte
	// Size is that of the whole log.
	Size int64
}

// ReadLog reads part of a run's log. A log that does not exist is empty.
func (c *Client) ReadLog(ctx context.Context, read ReadLog) (LogPart, error) {
	return callInPieces[LogPart](ctx, c, "ReadLog", read)
}

// ReadLog implements Client.ReadLog.
func (s *Service) ReadLog(read ReadLog, reply *Reply[LogPart]) error {
	var part LogPart
	log, err := disk.OpenFile(s.root.runDir(read.Dir).Path(read.File), os.O_RDONLY)
	if errors.Is(err, os.ErrNotExist) {
		return reply.set(part, nil)
	}
	if err != nil {
		return reply.set(part, err)
	}
	defer log.Close()
	part.Size, err = log.Seek(0, io.SeekEnd)
	if err == nil && part.Size > read.Offset {
		part.Data, err = io.ReadAll(io.NewSectionReader(log, read.Offset, min(int64(read.Limit), part.Size-read.Offset)))
	}
	return reply.set(part, err)
}
