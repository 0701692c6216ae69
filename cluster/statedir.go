package cluster

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
)

// The state is only a result of the snapshot and the log. Pebble checks each block that it reads, but it cannot tell that one of
// its own logs is missing, or that its manifest is an older one. So the state is trusted only if its files are exactly as a clean stop
// left them. After a crash, or any other change, it is built again.

const stateDir, fingerprintFile = "state", "state.sum"

func stateOptions(log *slog.Logger, fatal func(error)) *pebble.Options {
	options := &pebble.Options{
		Logger: pebbleLogger{log.With("part", "pebble"), fatal},
		// Pinned, so that a newer pebble does not quietly change what is on disk.
		FormatMajorVersion: pebble.FormatColumnarBlocks,
		// The memtable is small because a scan steps over every version of a deleted key that is still in memory, and a run's
		// key is rewritten at each step.
		MemTableSize: 1 << 20,
	}
	// Most reads are of keys that are about to be written for the first time.
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	return options
}

// fingerprint lists the files of a store's state, with their checksums.
func fingerprint(store string) (list []byte, err error) {
	entries, err := os.ReadDir(filepath.Join(store, stateDir))
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		file, err := os.Open(filepath.Join(store, stateDir, entry.Name()))
		if err != nil {
			return nil, err
		}
		sum := crc32.New(castagnoli)
		size, err := io.Copy(sum, file)
		if err := errors.Join(err, file.Close()); err != nil {
			return nil, err
		}
		list = fmt.Appendf(list, "%08x %d %s\n", sum.Sum32(), size, entry.Name())
	}
	return list, nil
}

// vouchForState follows a clean close of the state. If it fails, or a power cut undoes it, the next start only takes longer.
func vouchForState(store string) {
	if list, err := fingerprint(store); err == nil {
		_ = os.WriteFile(filepath.Join(store, fingerprintFile), list, 0o600)
	}
}

func stateIsTrusted(store string) bool {
	vouched, err := os.ReadFile(filepath.Join(store, fingerprintFile))
	if err != nil {
		return false
	}
	list, err := fingerprint(store)
	return err == nil && bytes.Equal(list, vouched)
}

// peekAtState calls read with a state that may be damaged, and changes nothing in it.
func peekAtState(store string, read func(*pebble.DB) error) (err error) {
	defer func() {
		if reason := recover(); reason != nil {
			err = fmt.Errorf("%v", reason)
		}
	}()
	options := stateOptions(slog.New(slog.DiscardHandler), func(err error) { panic(err) })
	options.ReadOnly = true
	options.EventListener = &pebble.EventListener{DataCorruption: func(pebble.DataCorruptionInfo) {}} // The read returns the error too.
	db, err := pebble.Open(filepath.Join(store, stateDir), options)
	if err != nil {
		return err
	}
	defer db.Close()
	return read(db)
}

// peekAtMeta returns zero if the state cannot be read.
func peekAtMeta(store string) (found meta) {
	_ = peekAtState(store, func(db *pebble.DB) (err error) {
		found, err = readMeta(db)
		return err
	})
	return found
}
