package api

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/domain/fault"
	"agentsctl/transport/failpoint"
)

// MaxRequest limits the body of a request.
const MaxRequest = 8 << 20

var errTooLarge = fault.New(fault.Invalid, "the request passes the limit of 8 MiB; send less at once")

// Access says whether a route reads or writes, which decides who may call it and which node may answer.
type Access int

const (
	// Writes changes something, and is for admins.
	Writes Access = iota
	// Relieves is a write that only stops or removes work, and so is taken on a disk that is nearly full.
	Relieves
	// Administers is for admins, and stores nothing.
	Administers
	// Reads changes nothing, and needs the leader.
	Reads
	// ReadsStore needs only a copy of the store.
	ReadsStore
)

// Stores reports whether a route writes to the store.
func (a Access) Stores() bool { return a == Writes || a == Relieves }

// NeedsAdmin reports whether a route is closed to viewers.
func (a Access) NeedsAdmin() bool { return a != Reads && a != ReadsStore }

const (
	requestHeader = "Agentsctl-Request"
	staleHeader   = "Agentsctl-Stale"
	// maxRequestID limits the length of a request ID, because the ID becomes part of a key in the store.
	maxRequestID = 64

	backupPath  = "/v1/cluster/backup"
	restorePath = "/v1/cluster/restore"
)

// Visit is what is known of a request before its body is read.
type Visit struct {
	Access Access
	// Stale says that any node may answer the request from its own copy of the store.
	Stale bool
	// Request is the request ID, which stays the same in every retry. It is empty if the client sent none.
	Request string
}

// VisitOf reads a request's path and headers.
func VisitOf(r *http.Request) Visit {
	access := handlers[r.URL.Path].access
	return Visit{Access: access, Stale: access == ReadsStore && r.Header.Get(staleHeader) != "", Request: requestOf(r)}
}

func requestOf(r *http.Request) string {
	id := r.Header.Get(requestHeader)
	return id[:min(len(id), maxRequestID)]
}

// Admit calls serve with the Service that should answer a request, and with a context that also ends when that Service's
// leadership term ends. If no Service can answer, Admit returns the reason.
type Admit func(ctx context.Context, visit Visit, serve func(context.Context, Service) error) error

// Route ties a path to a method of Service, and so to that method's request and reply types.
type Route[Request, Reply any] struct{ path string }

// handler serves one route. Its handle function returns the reply's body instead of writing it. The body is written after the
// call to the Service has returned, so that a slow client cannot delay the end of a leadership term.
type handler struct {
	access Access
	handle func(Admit, http.ResponseWriter, *http.Request) (io.ReadCloser, error)
}

// handlers is filled in as the routes are declared. The two listed here stream a file of any size instead of JSON.
var handlers = map[string]handler{
	backupPath: {Writes, func(admit Admit, _ http.ResponseWriter, r *http.Request) (backup io.ReadCloser, err error) {
		err = admit(r.Context(), Visit{Access: Administers}, func(ctx context.Context, service Service) (err error) {
			backup, err = service.Backup(ctx)
			return err
		})
		return backup, err
	}},
	restorePath: {Writes, func(admit Admit, _ http.ResponseWriter, r *http.Request) (io.ReadCloser, error) {
		return http.NoBody, admit(r.Context(), Visit{Access: Writes, Request: requestOf(r)}, func(ctx context.Context, service Service) error {
			defer context.AfterFunc(ctx, func() { _ = r.Body.Close() })()
			return service.Restore(ctx, r.Body)
		})
	}},
}

func route[Request, Reply any](name string, access Access, method func(Service, context.Context, Request) (Reply, error)) Route[Request, Reply] {
	path := "/v1/" + name
	handlers[path] = handler{access, func(admit Admit, w http.ResponseWriter, r *http.Request) (io.ReadCloser, error) {
		var request Request
		err := decode(http.MaxBytesReader(w, r.Body, MaxRequest), &request)
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
			return nil, errTooLarge
		}
		if err != nil {
			return nil, fault.New(fault.Invalid, "the request is not the JSON that %s takes: %v", path, err)
		}
		var reply Reply
		err = admit(r.Context(), VisitOf(r), func(ctx context.Context, service Service) (err error) {
			reply, err = method(service, ctx, request)
			return err
		})
		if err != nil {
			return nil, err
		}
		w.Header().Set("Content-Type", "application/json")
		body, err := json.Marshal(reply)
		return io.NopCloser(bytes.NewReader(body)), err
	}}
	return Route[Request, Reply]{path}
}

// Attachment is binary data in a request. It is sent unencoded, after the request's JSON.
type Attachment struct {
	Bytes []byte `json:"-"`
}

func (a *Attachment) attachment() *Attachment { return a }

func attachmentOf[Request any](request *Request) *Attachment {
	if attached, has := any(request).(interface{ attachment() *Attachment }); has {
		return attached.attachment()
	}
	return nil
}

func decode[Request any](body io.Reader, request *Request) error {
	decoder := json.NewDecoder(body)
	err := decoder.Decode(request)
	if attached := attachmentOf(request); attached != nil && err == nil {
		attached.Bytes, err = io.ReadAll(io.MultiReader(decoder.Buffered(), body))
	}
	return err
}

var statuses = map[fault.Code]int{
	fault.Invalid: http.StatusBadRequest, fault.NotFound: http.StatusNotFound, fault.Refused: http.StatusConflict,
	fault.Unavailable: http.StatusServiceUnavailable, fault.Unreachable: http.StatusBadGateway,
}

// Refuse answers a request with an error.
func Refuse(w http.ResponseWriter, err error) {
	refusal := fault.From(err)
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(StatusOf(refusal))
	_ = json.NewEncoder(w).Encode(refusal) // A client that has gone needs no answer.
}

// StatusOf is the HTTP status of an error.
func StatusOf(err error) int {
	return cmp.Or(statuses[fault.From(err).Code], http.StatusInternalServerError)
}

// Handler serves every route.
func Handler(admit Admit) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		route, known := handlers[r.URL.Path]
		if !known || r.Method != http.MethodPost {
			Refuse(w, fault.New(fault.NotFound, "the controller has no route %s %s; if it is of an older version, upgrade it, or end it with `agentsctl server stop`", r.Method, r.URL.Path))
			return
		}
		body, err := route.handle(admit, w, r)
		if err != nil {
			Refuse(w, err)
			return
		}
		defer body.Close()
		if route.access.NeedsAdmin() {
			failpoint.Reach("before-answer")
		}
		if _, err := io.Copy(w, body); err != nil {
			panic(http.ErrAbortHandler) // Abort, so that the client does not take a partial reply for a whole one.
		}
	})
}
