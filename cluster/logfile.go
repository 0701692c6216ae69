package cluster

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"slices"

	json "github.com/go-json-experiment/json/v1"
	"github.com/hashicorp/go-msgpack/v2/codec"
	"github.com/hashicorp/raft"
)

// The keys of raft's stable store, which shares the log's file.
const (
	termKey     = "CurrentTerm"
	voteTermKey = "LastVoteTerm"
	voteKey     = "LastVoteCand"
	lineageKey  = "Lineage"
)

// checksumOf covers all of an entry that raft or the state machine acts on.
func checksumOf(entry *raft.Log) []byte {
	header := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64([]byte{byte(entry.Type)}, entry.Index), entry.Term)
	return binary.BigEndian.AppendUint32(nil, crc32.Update(crc32.Checksum(header, castagnoli), castagnoli, entry.Data))
}

// checkEntry passes an entry with no checksum, since the previous release wrote none.
func checkEntry(entry *raft.Log, index uint64) error {
	if entry.Index != index || len(entry.Extensions) > 0 && !bytes.Equal(entry.Extensions, checksumOf(entry)) {
		return fmt.Errorf("entry %d fails its checksum", index)
	}
	return nil
}

// isWellFormed is all that can be checked of an entry with no checksum. Raft panics on one that is not.
func isWellFormed(entry *raft.Log) bool {
	switch entry.Type {
	case raft.LogCommand:
		return json.Valid(entry.Data)
	case raft.LogConfiguration:
		return codec.NewDecoderBytes(entry.Data, &codec.MsgpackHandle{}).Decode(&raft.Configuration{}) == nil
	default:
		return entry.Type == raft.LogNoop || entry.Type == raft.LogBarrier
	}
}

// decodeNumber reads a number of the stable store. The previous release wrote no checksum, and ignores one.
func decodeNumber(value []byte) (number uint64, ok bool) {
	const size = 8
	if len(value) != size {
		value, ok = verified(value)
		if !ok || len(value) != size {
			return 0, false
		}
	}
	return binary.BigEndian.Uint64(value), true
}

// logSummary is what a log's file holds.
type logSummary struct {
	// last is the index of the last entry. Every entry from whole to last is there.
	whole, last uint64
	term        uint64
}

// reach returns the last entry that a state can be brought to, if it holds the entries up to index.
func (s logSummary) reach(index uint64) uint64 {
	if s.whole > index+1 {
		return index
	}
	return max(index, s.last)
}

// readLog checks all of a log's file, and calls visit with each entry that is sound. A file that is missing or empty holds nothing.
func readLog(path string, visit func(*raft.Log)) (summary logSummary, err error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0 {
		return summary, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return summary, err
	}
	defer file.Close()
	var flaw error
	var stable []string
	handle := &codec.MsgpackHandle{}
	decoder := codec.NewDecoderBytes(nil, handle)
	readEntry := func(key, value []byte) error {
		var entry raft.Log
		index, ok := decodeNumber(key)
		decoder.ResetBytes(value)
		if !ok || decoder.Decode(&entry) != nil {
			return fmt.Errorf("the entry after %d cannot be read", summary.last)
		}
		if err := checkEntry(&entry, index); err != nil {
			return err
		}
		if len(entry.Extensions) == 0 && !isWellFormed(&entry) {
			return fmt.Errorf("entry %d cannot be read", index)
		}
		if summary.last == 0 || index != summary.last+1 {
			summary.whole = index
		}
		summary.last = index
		visit(&entry)
		return nil
	}
	readStable := func(key string, value []byte) error {
		number, isNumber := decodeNumber(value)
		stable = append(stable, key)
		switch {
		case key == termKey && isNumber:
			summary.term = number
		case key == voteTermKey && isNumber, key == voteKey, key == lineageKey:
		default:
			return fmt.Errorf("%q is not a setting of raft's, or fails its checksum", key)
		}
		return nil
	}
	err = readBolt(file, func(bucket string, key, value []byte) {
		switch bucket {
		case "logs":
			flaw = cmp.Or(flaw, readEntry(key, value))
		case "conf":
			flaw = cmp.Or(flaw, readStable(string(key), value))
		default:
			flaw = cmp.Or(flaw, fmt.Errorf("it has a bucket named %q", bucket))
		}
	})
	if slices.Contains(stable, voteKey) && !slices.Contains(stable, voteTermKey) {
		flaw = cmp.Or(flaw, errors.New("it has lost the term of its last vote"))
	}
	if flaw = cmp.Or(err, flaw); flaw != nil {
		return summary, &Damage{path, flaw}
	}
	return summary, nil
}
