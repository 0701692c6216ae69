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

// maxPages limits the reading of a list whose server always names another page.
const maxPages = 400

// Checked wraps a client for use by an SDK, so that Gitea and GitHub give the same errors. A reply without a success status
// becomes an error that HasStatus recognises. A reply that is not JSON becomes ErrNonsense.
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
		return nil, &statusError{response.StatusCode, errorMessage(body)}
	case response.StatusCode != http.StatusNoContent && !json.Valid(body):
		return nil, ErrNonsense
	}
	checked := *response
	checked.Body = io.NopCloser(bytes.NewReader(body))
	return &checked, nil
}

// errorMessage extracts the server's message from the body of an error reply.
func errorMessage(body []byte) string {
	var reply struct {
		Message string
		Errors  []struct{ Message string }
	}
	_ = json.Unmarshal(body, &reply) // A body that is not JSON, such as a proxy's page, gives no message.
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

// Says reports whether an error of a Checked client is a reply that has the status, and whose message contains words. The match
// ignores the message's case, so words must be in lower case.
func Says(err error, status int, words string) bool {
	answer, ok := errors.AsType[*statusError](err)
	return ok && answer.status == status && strings.Contains(strings.ToLower(answer.message), words)
}

// tally records facts about the requests that are made with one context. Only one goroutine may use that context.
type tally struct {
	requests   int
	redirected bool
	// began is a time, by the server's clock, that is no later than the start of the first request.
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

// Pages reads a list page by page, until read returns the zero Page as the next. A null page or entry gives ErrNonsense.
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
		all = append(all, entries...)
		at = next
	}
	return all, nil
}

// Translate converts the entries of a list from an SDK's type to ours. It returns ErrNonsense if an entry is null, or if
// translate reports that it is not valid.
func Translate[Theirs, Ours any](entries []*Theirs, translate func(*Theirs) (ours Ours, valid bool)) ([]Ours, error) {
	var all []Ours
	for _, entry := range entries {
		if entry == nil {
			return nil, ErrNonsense
		}
		ours, valid := translate(entry)
		if !valid {
			return nil, ErrNonsense
		}
		all = append(all, ours)
	}
	return all, nil
}

// Validated returns a request's error if there is one. Otherwise it returns ErrNonsense if the reply is not valid.
func Validated(err error, valid bool) error {
	if err == nil && !valid {
		return ErrNonsense
	}
	return err
}
