package checkpoint

import (
	"context"
	"io"

	record "agentsctl/domain/checkpoint"
)

// Compare lists the changes in a span. If patch is not nil, Compare also writes the diff to it.
func (w Workspace) Compare(ctx context.Context, span record.Span, patch io.Writer) (changes []record.Change, err error) {
	err = w.Store.use(func() error {
		d, err := w.delta(ctx, span)
		if err != nil {
			return err
		}
		if !span.WithGit {
			d = d.without("", func(_ string, d *delta) bool { return isGit(d.name) })
		}
		changes = d.changes()
		return patcher{store: w.Store, oldDir: w.Dir, newDir: w.Dir}.write(patch, d)
	})
	return changes, err
}

func (w Workspace) delta(ctx context.Context, span record.Span) (*delta, error) {
	if span.From != "" && span.To != "" {
		return w.compareTrees(span.From, span.To)
	}
	now, err := w.scan(ctx, nil)
	if err != nil {
		return nil, err
	}
	_, d, err := w.rewindTarget(now, record.Rewind{Tree: span.From + span.To, Paths: span.Paths}, keepNothing)
	if d != nil && span.To == "" {
		d = d.reversed()
	}
	return d, err
}
