package cluster

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	json "github.com/go-json-experiment/json/v1"

	"agentsctl/domain/run"
)

// Tx is a consistent view of the store and the writes to be made against it. A
// failure to read or encode is remembered and fails the whole transaction, so
// the code that decides need not check each call.
type Tx struct {
	view    *pebble.Snapshot
	reads   map[string]uint64
	values  map[string][]byte
	writes  map[string]json.RawMessage
	appends []write
	// scanned has the key prefixes that the transaction depends on.
	scanned []string
	peeking bool
	// undo has a function that undoes each write. They are run in reverse order.
	undo []func()
	err  error
}

// Peek calls read without making the transaction depend on the ranges that read scans. It is for a busy range, where the caller
// has another reason to know that a concurrent write does no harm.
func (tx *Tx) Peek(read func()) {
	defer func(was bool) { tx.peeking = was }(tx.peeking)
	tx.peeking = true
	read()
}

// Savepoint returns a function that undoes everything that the transaction writes from now on.
func (tx *Tx) Savepoint() (rollBack func()) {
	writes, appends := len(tx.undo), len(tx.appends)
	return func() {
		for _, undo := range slices.Backward(tx.undo[writes:]) {
			undo()
		}
		tx.undo, tx.appends = tx.undo[:writes], tx.appends[:appends]
	}
}

func (tx *Tx) check(err error) bool {
	tx.err = errors.Join(tx.err, err)
	return err == nil
}

func (tx *Tx) read(key string) []byte {
	if value, written := tx.writes[key]; written {
		return value
	}
	if value, seen := tx.values[key]; seen {
		return value
	}
	revision, value, err := readRecord(tx.view, key)
	tx.check(err)
	tx.reads[key], tx.values[key] = revision, value
	return value
}

func (tx *Tx) write(key string, value json.RawMessage) {
	if bytes.Equal(tx.read(key), value) {
		return
	}
	if earlier, written := tx.writes[key]; written {
		tx.undo = append(tx.undo, func() { tx.writes[key] = earlier })
	} else {
		tx.undo = append(tx.undo, func() { delete(tx.writes, key) })
	}
	tx.writes[key] = value
}

func (tx *Tx) batch(format int, epoch run.Epoch) batch {
	b := batch{Format: format, Epoch: epoch, Reads: tx.reads, Appends: tx.appends}
	for _, key := range slices.Sorted(maps.Keys(tx.writes)) {
		b.Writes = append(b.Writes, write{Key: key, Value: tx.writes[key]})
	}
	return b
}

// Seq is the last number that Append has used.
func (tx *Tx) Seq() uint64 {
	stored, err := readMeta(tx.view)
	tx.check(err)
	return stored.Seq
}

// Number formats n for use in an id, so that ids sort as the numbers do.
func Number[N int | uint64](n N) string { return fmt.Sprintf("%012d", n) }

// ParseNumber undoes Number.
func ParseNumber(text string) uint64 {
	n, _ := strconv.ParseUint(text, 10, 64)
	return n
}

// Table is the records of one type, by id.
type Table[T any] struct{ Name string }

func (t Table[T]) key(id string) string { return t.Name + "/" + id }

// ID returns the id in a key that a watch reported, if the key is of this table.
func (t Table[T]) ID(key string) (id string, ok bool) { return strings.CutPrefix(key, t.key("")) }

// Get returns a record, and makes the transaction depend on it or on its absence.
func (t Table[T]) Get(tx *Tx, id string) (record T, found bool) {
	value := tx.read(t.key(id))
	return record, value != nil && tx.check(json.Unmarshal(value, &record))
}

// Written yields, in no order, the records of the table that the transaction has put.
func (t Table[T]) Written(tx *Tx) iter.Seq[T] {
	return func(yield func(T) bool) {
		for key := range tx.writes {
			if id, ours := t.ID(key); ours {
				if record, kept := t.Get(tx, id); kept && !yield(record) {
					return
				}
			}
		}
	}
}

// SplitKey returns the table's name and the id in a key that a watch reported.
func SplitKey(key string) (table, id string) {
	table, id, _ = strings.Cut(key, "/")
	return table, id
}

// Memo caches the decoded form of one record that is read often and seldom changed. Callers must not modify the record that
// they get from it.
type Memo[T any] struct{ last atomic.Pointer[decoded[T]] }

type decoded[T any] struct {
	value  []byte
	record T
}

// Get is like Table.Get, but returns the cached record if the stored bytes are unchanged. Otherwise it decodes the record,
// passes it through prepare, and caches the result.
func (m *Memo[T]) Get(tx *Tx, table Table[T], id string, prepare func(record T, found bool) T) T {
	value := tx.read(table.key(id))
	if last := m.last.Load(); last != nil && bytes.Equal(last.value, value) {
		return last.record
	}
	record := prepare(table.Get(tx, id))
	if tx.err == nil {
		m.last.Store(&decoded[T]{value, record})
	}
	return record
}

// Put writes a record, unless the stored record is already identical.
func (t Table[T]) Put(tx *Tx, id string, record T) {
	if value, err := json.Marshal(record); tx.check(err) {
		tx.write(t.key(id), value)
	}
}

// Delete removes a record, if there is one.
func (t Table[T]) Delete(tx *Tx, id string) { tx.write(t.key(id), nil) }

// Append writes a record whose id is prefix and the next Number in a sequence that
// all tables share.
func (t Table[T]) Append(tx *Tx, prefix string, record T) { t.append(tx, prefix, record, false) }

// AppendBeside is like Append, but reuses the Number of the previous append, as an index entry needs to.
func (t Table[T]) AppendBeside(tx *Tx, prefix string, record T) { t.append(tx, prefix, record, true) }

func (t Table[T]) append(tx *Tx, prefix string, record T, beside bool) {
	if value, err := json.Marshal(record); tx.check(err) {
		tx.appends = append(tx.appends, write{t.key(prefix), value, beside})
	}
}

// DeleteAll removes the committed records whose ids start with prefix.
func (t Table[T]) DeleteAll(tx *Tx, prefix string) {
	for id := range t.Scan(tx, prefix) {
		t.Delete(tx, id)
	}
}

// Scan yields, in order, the committed records whose ids start with prefix. The transaction
// depends on that whole range, so it is tried again if a record there is added, changed or removed.
func (t Table[T]) Scan(tx *Tx, prefix string) iter.Seq2[string, T] { return t.ScanFrom(tx, prefix, "") }

// ScanFrom is Scan, starting at the id prefix+from.
func (t Table[T]) ScanFrom(tx *Tx, prefix, from string) iter.Seq2[string, T] {
	return func(yield func(string, T) bool) {
		if !tx.peeking {
			tx.scanned = append(tx.scanned, t.key(prefix))
		}
		bounds := &pebble.IterOptions{LowerBound: []byte(t.key(prefix + from)), UpperBound: []byte(t.key(prefix) + endKey)}
		records, err := tx.view.NewIter(bounds)
		if !tx.check(unreadable(err)) {
			return
		}
		defer func() { tx.check(unreadable(records.Close())) }()
		// Next would visit each old version of a much-rewritten record.
		for ok := records.First(); ok; ok = records.NextPrefix() {
			var record T
			id, _ := t.ID(string(records.Key()))
			if !tx.check(json.Unmarshal(records.Value()[revisionSize:], &record)) || !yield(id, record) {
				return
			}
		}
	}
}

// All returns, in order, the records whose ids start with prefix. Unlike Scan, it includes the transaction's own writes.
func (t Table[T]) All(tx *Tx, prefix string) []T {
	byID := maps.Collect(t.Scan(tx, prefix))
	for key := range tx.writes {
		id, ours := t.ID(key)
		if !ours || !strings.HasPrefix(id, prefix) {
			continue
		}
		if record, kept := t.Get(tx, id); kept {
			byID[id] = record
		} else {
			delete(byID, id)
		}
	}
	records := make([]T, 0, len(byID))
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		records = append(records, byID[id])
	}
	return records
}
