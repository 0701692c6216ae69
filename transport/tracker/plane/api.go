package plane

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	json "github.com/go-json-experiment/json/v1"
)

const (
	maxPage = 1000
	// maxPages limits the reading of a list that a broken server never ends.
	maxPages = 1000
	// maxRereads is how often a list is read again because it changed between two pages.
	maxRereads = 5
)

var errListUnstable = errors.New("a list in Plane kept changing while it was read; it will be read again")

type api struct {
	client *http.Client
	server string
}

// checked is a reply that can check that its required fields are present. Decoding alone proves nothing, since any JSON object
// decodes into any struct.
type checked interface{ valid() bool }

type request struct {
	method string
	path   path
	query  url.Values
	body   []byte
}

func get(p path, fields string) request {
	r := request{method: http.MethodGet, path: p, query: url.Values{}}
	if fields != "" {
		r.query.Set("fields", fields)
	}
	return r
}

func write[T any](method string, p path, body T) request {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(body) // Bodies hold only strings.
	return request{method: method, path: p, body: encoded.Bytes()}
}

func (r request) with(name, value string) request {
	r.query.Set(name, value)
	return r
}

// page asks for the page with the given number, counted from 0. Plane needs the page size in both parameters.
func (r request) page(size, number int) request {
	return r.with("per_page", strconv.Itoa(size)).with("cursor", fmt.Sprintf("%d:%d:0", size, number))
}

var pathNoise = regexp.MustCompile(`^/workspaces/[^/]*(/projects/[^/]*)?|/[0-9a-f-]{36}`)

// String leaves out the ids, which tell a person nothing.
func (r request) String() string {
	return r.method + " " + strings.TrimPrefix(pathNoise.ReplaceAllString(string(r.path), ""), "/")
}

type response struct {
	status int
	body   []byte
	// date is by the server's clock, or zero.
	date time.Time
}

func (a api) send(ctx context.Context, r request) (response, error) {
	// Without the last slash, Plane redirects.
	address := strings.TrimSuffix(a.server+"/api/v1"+string(r.path)+"/?"+r.query.Encode(), "?")
	sent, err := http.NewRequestWithContext(ctx, r.method, address, bytes.NewReader(r.body))
	if err != nil {
		return response{}, err
	}
	sent.Header.Set("Accept", "application/json")
	if r.body != nil {
		sent.Header.Set("Content-Type", "application/json")
	}
	answer, err := a.client.Do(sent)
	if wordy, ok := errors.AsType[*url.Error](err); ok {
		err = wordy.Err
	}
	if err != nil {
		return response{}, fmt.Errorf("asking Plane at %s: %w", a.server, err)
	}
	defer answer.Body.Close()
	got := response{status: answer.StatusCode}
	got.date, _ = http.ParseTime(answer.Header.Get("Date"))
	got.body, err = io.ReadAll(answer.Body)
	if err != nil {
		return got, fmt.Errorf("reading Plane's answer to %s: %w", r, err)
	}
	if got.status >= http.StatusMultipleChoices {
		return got, &rejection{request: r.String(), status: got.status, reason: reasonIn(got.body)}
	}
	return got, nil
}

func decode[T checked](a api, r request, got response) (value T, err error) {
	if json.Unmarshal(got.body, &value) != nil || !value.valid() {
		return value, a.nonsense(r)
	}
	return value, nil
}

func call[T checked](ctx context.Context, a api, r request) (value T, err error) {
	got, err := a.send(ctx, r)
	if err != nil {
		return value, err
	}
	return decode[T](a, r, got)
}

func (a api) nonsense(r request) error {
	return fmt.Errorf("the answer to %s is not what Plane would send; check that %s is Plane's address, and that no sign-in page stands in front of it", r, a.server)
}

// list is a bare array.
type list[T checked] []T

func (l list[T]) valid() bool {
	return l != nil && !slices.ContainsFunc(l, func(one T) bool { return !one.valid() })
}

type page[T checked] struct {
	Results list[T] `json:"results"`
	Total   int     `json:"total_count"`
	More    *bool   `json:"next_page_results"`
}

func (p page[T]) valid() bool {
	return p.Results.valid() && p.More != nil && (!*p.More || len(p.Results) > 0)
}

// readAll reads every page of a list. Pages are offsets, so it starts again if the list grows or shrinks meanwhile.
func readAll[T checked](ctx context.Context, a api, p path, size int, fields string) ([]T, error) {
	for range maxRereads {
		var all []T
		for number, total := 0, 0; ; number++ {
			r := get(p, fields).page(size, number)
			got, err := call[page[T]](ctx, a, r)
			if err != nil {
				return nil, err
			}
			if number > 0 && got.Total != total {
				break
			}
			all = append(all, got.Results...)
			total = got.Total
			if !*got.More {
				return all, nil
			}
			if len(all) >= total || number == maxPages {
				return nil, a.nonsense(r)
			}
		}
	}
	return nil, errListUnstable
}
