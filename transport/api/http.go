package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"

	"agentsctl/domain/fault"
)

// MaxRequest limits the body of a request.
const MaxRequest = 8 << 20

var errTooLarge = fault.New(fault.Invalid, "the request passes the limit of 8 MiB; send less at once")

// Route ties a path to a method of Service, and so to its two types.
type Route[Request, Reply any] struct{ path string }

// handler returns a reply as JSON. The body is read before the request is admitted,
// and written after, so a slow client cannot hold up the end of a term.
type handler func(Admit, http.ResponseWriter, *http.Request) ([]byte, error)

// handlers is filled as the routes are declared.
var handlers = map[string]handler{}

func route[Request, Reply any](name string, method func(Service, context.Context, Request) (Reply, error)) Route[Request, Reply] {
	path := "/v1/" + name
	handlers[path] = func(admit Admit, w http.ResponseWriter, r *http.Request) ([]byte, error) {
		var request Request
		err := json.NewDecoder(http.MaxBytesReader(w, r.Body, MaxRequest)).Decode(&request)
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
			return nil, errTooLarge
		}
		if err != nil {
			return nil, fault.New(fault.Invalid, "the request is not the JSON that %s takes: %v", path, err)
		}
		var reply Reply
		err = admit(r.Context(), func(ctx context.Context, service Service) (err error) {
			reply, err = method(service, ctx, request)
			return err
		})
		if err != nil {
			return nil, err
		}
		return json.Marshal(reply)
	}
	return Route[Request, Reply]{path}
}

var statuses = map[fault.Code]int{
	fault.Invalid: http.StatusBadRequest, fault.NotFound: http.StatusNotFound, fault.Refused: http.StatusConflict,
	fault.Unavailable: http.StatusServiceUnavailable, fault.Unreachable: http.StatusBadGateway,
}

// Admit calls serve with the Service that leads now, and a context that also ends
// with its term; or it returns why there is none.
type Admit func(ctx context.Context, serve func(context.Context, Service) error) error

// Handler serves every route.
func Handler(admit Admit) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		var body []byte
		var err error = fault.New(fault.NotFound, "the controller has no route %s %s; if it is of an older version, end it with `agentsctl server stop`", r.Method, r.URL.Path)
		if handle := handlers[r.URL.Path]; handle != nil && r.Method == http.MethodPost {
			body, err = handle(admit, w, r)
		}
		if refusal := fault.From(err); refusal != nil {
			w.WriteHeader(cmp.Or(statuses[refusal.Code], http.StatusInternalServerError))
			body, _ = json.Marshal(refusal) // Three strings always encode.
		}
		_, _ = w.Write(body) // A client that has gone needs no answer.
	})
}

// Client calls a controller.
type Client struct{ http *http.Client }

// NewClient returns a client that connects through dial.
func NewClient(dial func(context.Context) (net.Conn, error)) *Client {
	return &Client{&http.Client{Transport: &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) },
	}}}
}

// Call makes one request. If no answer comes, the error is a fault.Unavailable.
func (r Route[Request, Reply]) Call(ctx context.Context, c *Client, request Request) (reply Reply, err error) {
	body, err := json.Marshal(request)
	if err != nil {
		return reply, err
	}
	if len(body) > MaxRequest {
		return reply, errTooLarge
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://controller"+r.path, bytes.NewReader(body))
	if err != nil {
		return reply, err
	}
	response, err := c.http.Do(post)
	if err == nil {
		defer response.Body.Close()
		body, err = io.ReadAll(response.Body)
	}
	if coded, ok := errors.AsType[*fault.Error](err); ok {
		return reply, coded
	}
	switch {
	case ctx.Err() != nil && err != nil:
		return reply, ctx.Err()
	case err != nil:
		return reply, fault.New(fault.Unavailable, "the controller did not answer: %v", err)
	case response.StatusCode == http.StatusOK:
		return reply, json.Unmarshal(body, &reply)
	}
	refusal := fault.New(fault.Failed, "the controller answered %s", response.Status)
	_ = json.Unmarshal(body, refusal) // If it gave no reason, the status stands.
	return reply, refusal
}
