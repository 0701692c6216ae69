package web

import (
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// How many rows a page has.
const (
	rowsPerPage  = 50
	needsPerPage = 10
)

// paging is the part of a long list that a page shows. Its links are empty at the ends.
type paging struct {
	First, Last, Total int
	Previous, Next     string
}

// paginate returns the page of a list that the URL asks for. By default, that is the page which has the element at index focus.
func paginate[T any](all []T, at *url.URL, size, focus int) ([]T, paging) {
	number, err := strconv.Atoi(at.Query().Get("page"))
	if err != nil {
		number = focus/size + 1
	}
	number = max(1, min(number, (len(all)+size-1)/size))
	from := (number - 1) * size
	p := paging{First: from + 1, Last: min(from+size, len(all)), Total: len(all)}
	if from > 0 {
		p.Previous = linkTo(at, "page", strconv.Itoa(number-1))
	}
	if p.Last < len(all) {
		p.Next = linkTo(at, "page", strconv.Itoa(number+1))
	}
	return all[from:p.Last], p
}

// linkTo returns a link to the same page with one query parameter changed. An empty value removes the parameter.
func linkTo(at *url.URL, name, value string) string {
	query := at.Query()
	query.Set(name, value)
	if value == "" {
		query.Del(name)
	}
	return (&url.URL{Path: strings.TrimPrefix(at.Path, "/"), RawQuery: query.Encode()}).String()
}

// filter narrows a list to a state, and to the rows that hold a text.
type filter struct {
	Path, State, Search string
	States              []choice
}

type choice struct {
	Name, Link string
	Count      int
	Chosen     bool
}

// narrow filters rows by the state and the search text in the URL. describe returns a row's state, and the text to search in.
func narrow[T any](all []T, at *url.URL, describe func(T) (state, text string)) (rows []T, f filter) {
	f = filter{Path: strings.TrimPrefix(at.Path, "/"), State: at.Query().Get("state"), Search: strings.TrimSpace(at.Query().Get("q"))}
	counts := map[string]int{"": 0, f.State: 0}
	for _, row := range all {
		state, text := describe(row)
		if !strings.Contains(strings.ToLower(text), strings.ToLower(f.Search)) {
			continue
		}
		counts[""]++
		counts[state]++
		if f.State == "" || f.State == state {
			rows = append(rows, row)
		}
	}
	firstPage, _ := url.Parse(linkTo(at, "page", "")) // It has just been encoded.
	for _, state := range slices.Sorted(maps.Keys(counts)) {
		f.States = append(f.States, choice{state, linkTo(firstPage, "state", state), counts[state], state == f.State})
	}
	return rows, f
}
