package plane

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"agentsctl/transport/tracker"
)

const (
	// firstPage is a page size that is large enough for what changes between two polls of a busy project.
	firstPage = 50
	// timeOverlap covers changes that were stamped before a listing, and committed after it.
	timeOverlap = 10 * time.Second
	// pageOverlap is how many issues can be deleted between two page requests without causing an extra request.
	pageOverlap = 20
)

// List implements tracker.Tracker. If since is zero, it returns every issue, because Plane cannot filter them.
func (t *Tracker) List(ctx context.Context, since time.Time) (tracker.Listing, error) {
	p, err := t.inProject(ctx, "work-items")
	if err != nil {
		return tracker.Listing{}, err
	}
	l := lister{api: t.api, path: p}
	all, err := l.reaching(ctx, since)
	if err == nil && len(all) == 0 {
		l.pages++
		err = t.checkReadable(ctx)
	}
	if err != nil {
		return tracker.Listing{}, err
	}
	items, err := t.translate(ctx, slices.DeleteFunc(all, func(w workItem) bool { return w.Updated.Before(since) }))
	if err != nil {
		return tracker.Listing{}, err
	}
	return tracker.Listing{Items: items, Next: l.began.Add(-timeOverlap), Pages: l.pages}, nil
}

// lister holds the state of one call of List.
type lister struct {
	api   api
	path  path
	pages int
	// began is a time, by the server's clock, that is no later than when the server made the first page.
	began time.Time
}

// reaching returns the issues that have changed since a time, and perhaps others.
//
// It reads only the first page of the list that is sorted by update time. Paging through that list is not safe: every change
// reorders it, and the order after a bulk edit is undefined. If the largest page does not reach back far enough, it reads
// everything.
func (l *lister) reaching(ctx context.Context, since time.Time) ([]workItem, error) {
	if since.IsZero() {
		return l.everything(ctx)
	}
	for _, size := range []int{firstPage, maxPage} {
		items, more, err := l.page(ctx, "-updated_at", func(a, b workItem) int { return b.Updated.Compare(a.Updated) }, size, 0)
		if err != nil || !more || items[len(items)-1].Updated.Before(since) {
			return items, err
		}
	}
	return l.everything(ctx)
}

// everything reads all issues in order of their numbers. Pages are offsets, so each deletion moves an issue from the next page
// onto one that was already read. Pages therefore overlap. If a page does not overlap what has been read, reading restarts from
// an earlier offset.
func (l *lister) everything(ctx context.Context) ([]workItem, error) {
	byNumber := func(a, b workItem) int { return a.Number - b.Number }
	seen := map[int]workItem{}
	for offset, highest, setbacks := 0, 0, 0; setbacks <= maxRereads && l.pages < maxPages; {
		size, number := pageFrom(offset)
		items, more, err := l.page(ctx, "sequence_id", byNumber, size, number)
		if err != nil {
			return nil, err
		}
		if number > 0 && (len(items) == 0 || items[0].Number > highest) {
			offset -= (maxPage / 2) << setbacks
			setbacks++
			continue
		}
		for _, w := range items {
			seen[w.Number] = w
		}
		if !more {
			return slices.SortedFunc(maps.Values(seen), byNumber), nil
		}
		if last := items[len(items)-1].Number; last > highest {
			highest = last
		} else {
			setbacks++
		}
		offset = size*(number+1) - pageOverlap
	}
	return nil, errListUnstable
}

// pageFrom returns a large page that starts at an offset, or a little before it.
func pageFrom(offset int) (size, number int) {
	if offset < maxPage/2 {
		return maxPage, 0
	}
	number = (offset + maxPage - 1) / maxPage
	return offset / number, number
}

func (l *lister) page(ctx context.Context, orderBy string, order func(a, b workItem) int, size, number int) (items []workItem, more bool, err error) {
	r, asked := get(l.path, itemFields).with("order_by", orderBy).page(size, number), time.Now()
	l.pages++
	got, err := l.api.send(ctx, r)
	if err != nil {
		return nil, false, err
	}
	p, err := decode[page[workItem]](l.api, r, got)
	if err != nil {
		return nil, false, err
	}
	if !slices.IsSortedFunc(p.Results, order) || *p.More && len(p.Results) != size {
		return nil, false, l.api.nonsense(r)
	}
	if l.began.IsZero() {
		l.began = cmp.Or(got.date, lastChange(p.Results)).Add(-time.Since(asked))
	}
	return p.Results, *p.More, nil
}

// lastChange stands in for the server's clock if a reply has no date.
func lastChange(items []workItem) time.Time {
	last := time.Unix(0, 0)
	for _, w := range items {
		if w.Updated.After(last) {
			last = w.Updated
		}
	}
	return last
}
