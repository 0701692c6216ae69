package forge

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	json "github.com/go-json-experiment/json/v1"
)

// maxPages bounds a list whose server always promises more.
const maxPages = 400

// Checked returns a client for an SDK, so that both products fail in the same words: an answer
// that is not a success becomes an error that HasStatus knows, and one that is not JSON, ErrNonsense.
func Checked(client *http.Client) *http.Client { return &http.Client{Transport: checker{client}} }

type checker struct{ client *http.Client }

func (c checker) RoundTrip(request *http.Request) (*http.Response, error) {
	sent := time.Now()
	response, err := c.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if tally, ok := request.Context().Value(tallyKey{}).(*tally); ok {
		tally.add(request, response, time.Since(sent))
	}
	body, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return nil, err
	case response.StatusCode/100 != 2:
		return nil, &statusError{response.StatusCode, complaint(body)}
	case response.StatusCode != http.StatusNoContent && !json.Valid(body):
		return nil, ErrNonsense
	}
	checked := *response
	checked.Body = io.NopCloser(bytes.NewReader(body))
	return &checked, nil
}

// complaint finds the reason in the body of an error.
func complaint(body []byte) string {
	var reply struct {
		Message string
		Errors  []struct{ Message string }
	}
	_ = json.Unmarshal(body, &reply) // Whatever fits is used: a proxy's page has no reason to give.
	if len(reply.Errors) > 0 && reply.Errors[0].Message != "" {
		return reply.Message + ": " + reply.Errors[0].Message
	}
	return reply.Message
}

// HasStatus reports whether an error of a Checked client is an answer with one of the statuses.
func HasStatus(err error, statuses ...int) bool {
	answer, ok := errors.AsType[*statusError](err)
	return ok && slices.Contains(statuses, answer.status)
}

// Says reports whether an error of a Checked client is an answer with the status, and these words, in lower case, in its reason.
func Says(err error, status int, words string) bool {
	answer, ok := errors.AsType[*statusError](err)
	return ok && answer.status == status && strings.Contains(strings.ToLower(answer.message), words)
}

// tally follows the requests that one goroutine makes with a context.
type tally struct {
	requests   int
	redirected bool
	// began is, by the server's clock, no later than the first of them.
	began time.Time
}

type tallyKey struct{}

func withTally(ctx context.Context) (context.Context, *tally) {
	t := new(tally)
	return context.WithValue(ctx, tallyKey{}, t), t
}

func (t *tally) add(request *http.Request, response *http.Response, took time.Duration) {
	t.requests++
	t.redirected = t.redirected || response.Request.URL.Path != request.URL.Path
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil && t.requests == 1 {
		t.began = date.Add(-took)
	}
}

// Pages reads a list from its first page until the next is zero. A page or an entry that is null is nonsense.
func Pages[Entry any, Page comparable](at Page, read func(Page) (entries []*Entry, next Page, err error)) ([]*Entry, error) {
	var all []*Entry
	var end Page
	for seen := map[Page]bool{}; at != end; {
		if seen[at] || len(seen) == maxPages {
			return nil, errEndless
		}
		seen[at] = true
		entries, next, err := read(at)
		if err != nil {
			return nil, err
		}
		if entries == nil || slices.Contains(entries, nil) {
			return nil, ErrNonsense
		}
		all, at = append(all, entries...), next
	}
	return all, nil
}

// Translate turns the entries of a list into ours. One that is null, or not sound, is nonsense.
func Translate[Theirs, Ours any](entries []*Theirs, translate func(*Theirs) (ours Ours, sound bool)) ([]Ours, error) {
	var all []Ours
	for _, entry := range entries {
		if entry == nil {
			return nil, ErrNonsense
		}
		ours, sound := translate(entry)
		if !sound {
			return nil, ErrNonsense
		}
		all = append(all, ours)
	}
	return all, nil
}

// Sound returns the error of a request, or else ErrNonsense unless its answer is sound.
func Sound(err error, sound bool) error {
	if err == nil && !sound {
		return ErrNonsense
	}
	return err
}
