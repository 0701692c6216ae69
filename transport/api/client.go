package api

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"

	jsonv2 "github.com/go-json-experiment/json"
	json "github.com/go-json-experiment/json/v1"

	"agentsctl/domain/fault"
)

// Client calls a controller.
type Client struct {
	transport *http.Transport
	scheme    string
	// Stale lets any node answer a read from its own copy of the store.
	Stale bool
}

// NewClient returns a client that connects through dial.
func NewClient(dial func(context.Context) (net.Conn, error)) *Client {
	return &Client{scheme: "http", transport: &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) },
	}}
}

// HangUp closes the idle connections, so that the next call connects afresh.
func (c *Client) HangUp() { c.transport.CloseIdleConnections() }

type requestKey struct{}

// Once marks the calls made with the context as copies of one request, which is applied at most once.
func Once(ctx context.Context, request string) context.Context {
	return context.WithValue(ctx, requestKey{}, request)
}

// post sends a request and returns the body of a successful reply. If no answer comes, the error is a fault.Unavailable.
func (c *Client) post(ctx context.Context, path string, body io.Reader) (io.ReadCloser, error) {
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, c.scheme+"://controller"+path, body)
	if err != nil {
		return nil, err
	}
	if request, has := ctx.Value(requestKey{}).(string); has {
		post.Header.Set(requestHeader, request)
	}
	if c.Stale {
		post.Header.Set(staleHeader, "true")
	}
	response, err := c.transport.RoundTrip(post)
	if err != nil {
		return nil, unanswered(ctx, err)
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	refusal := fault.New(fault.Unavailable, "the controller answered %s, and no more", response.Status)
	_ = json.NewDecoder(response.Body).Decode(refusal) // If the body gives no reason, the error reports the status.
	return nil, refusal
}

func unanswered(ctx context.Context, err error) error {
	if coded, ok := errors.AsType[*fault.Error](err); ok {
		return coded
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return fault.New(fault.Unavailable, "the controller did not answer: %v", err)
}

// Call makes one request.
func (r Route[Request, Reply]) Call(ctx context.Context, c *Client, request Request) (reply Reply, err error) {
	body, err := json.Marshal(request)
	if err != nil {
		return reply, err
	}
	if attached := attachmentOf(&request); attached != nil {
		body = append(body, attached.Bytes...)
	}
	if len(body) > MaxRequest {
		return reply, errTooLarge
	}
	answer, err := c.post(ctx, r.path, bytes.NewReader(body))
	if err != nil {
		return reply, err
	}
	defer answer.Close()
	// With the legacy error semantics switched off, the reply is decoded as it arrives, in one pass.
	err = jsonv2.UnmarshalRead(replyReader{ctx, answer}, &reply, json.DefaultOptionsV1(), json.ReportErrorsWithLegacySemantics(false))
	if cut, was := errors.AsType[*fault.Error](err); was {
		return reply, cut
	}
	return reply, err
}

// Backup writes a backup of the store and returns its size. After an error, the writer may hold a partial backup.
func (c *Client) Backup(ctx context.Context, to io.Writer) (int64, error) {
	backup, err := c.post(ctx, backupPath, nil)
	if err != nil {
		return 0, err
	}
	defer backup.Close()
	return io.Copy(to, replyReader{ctx, backup})
}

// replyReader reports a failure to read a reply as "the controller did not answer". That lets callers tell such a failure from
// a failure to decode or save the reply.
type replyReader struct {
	ctx context.Context
	io.Reader
}

func (r replyReader) Read(into []byte) (int, error) {
	n, err := r.Reader.Read(into)
	if err != nil && err != io.EOF { //nolint:errorlint // Only the bare value is a clean end.
		err = unanswered(r.ctx, err)
	}
	return n, err
}

// Restore replaces the store with a backup.
func (c *Client) Restore(ctx context.Context, backup io.Reader) error {
	return c.send(ctx, restorePath, backup)
}

// Renew gives the node that the client is connected to a new certificate.
func (c *Client) Renew(ctx context.Context, certificate string) error {
	return c.send(ctx, RenewPath, bytes.NewReader([]byte(certificate)))
}

func (c *Client) send(ctx context.Context, path string, body io.Reader) error {
	answer, err := c.post(ctx, path, body)
	if err != nil {
		return err
	}
	return answer.Close()
}
