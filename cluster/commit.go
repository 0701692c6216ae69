package cluster

import (
	"iter"
	"time"

	json "github.com/go-json-experiment/json/v1"
)

// Commit is a transaction that has been committed.
type Commit struct {
	tx *Tx
	// Took is the time from proposing the transaction until this node applied it.
	Took time.Duration
}

// Changed yields the old and the new value of each record of the table that a commit changed, in no particular order. An absent
// record is the zero value.
func (t Table[T]) Changed(c Commit) iter.Seq2[T, T] {
	decode := func(value []byte) (record T) {
		if value != nil {
			_ = json.Unmarshal(value, &record) // What cannot be read counts as absent.
		}
		return record
	}
	return func(yield func(before, after T) bool) {
		for key, value := range c.tx.writes {
			if _, ours := t.ID(key); ours && !yield(decode(c.tx.values[key]), decode(value)) {
				return
			}
		}
	}
}
