package tracker

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	// requestTimeout counts from when a request is sent, not from when it starts to wait for its turn.
	requestTimeout = 30 * time.Second
	maxReplyBytes  = 64 << 20
	// maxRepeats is how often a request is retried after a rate-limit rejection.
	maxRepeats = 4
)

// httpTransport sends requests to one server. It enforces timeouts and the rules for redirects itself, because an SDK may
// replace the settings of an http.Client.
type httpTransport struct {
	authorize  func(header http.Header, token string)
	credential credential
	scheduler  *scheduler
	secrets    *secrets
	next       http.RoundTripper
}

// reply is a response that has been read to its end.
type reply struct {
	status int
	header http.Header
	body   []byte
}

// RoundTrip implements http.RoundTripper.
func (c *httpTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	body, err := drain(r.Body)
	if err != nil {
		return nil, err
	}
	if server, err := url.Parse(c.credential.server); err != nil || origin(server) != origin(r.URL) {
		return nil, fmt.Errorf("%s points to %.100s, which is not given the token; if the tracker has moved there, change its `url`",
			c.credential.server, r.URL.Scheme+"://"+r.URL.Host)
	}
	for repeats := 0; ; repeats++ {
		got, limited, err := c.attempt(r, body)
		switch {
		case err != nil:
			return nil, err
		case limited && repeats < maxRepeats:
			continue
		case mutates(r.Method) && got.status >= http.StatusMovedPermanently && got.status <= http.StatusSeeOther:
			// Following the redirect would send a GET, whose success would be mistaken for the write's.
			return nil, fmt.Errorf("the server redirected a write to %.200q, so it was not made; check the tracker's address in the config", got.header.Get("Location"))
		}
		return got.response(r), nil
	}
}

// attempt waits for a turn, and sends the request once.
func (c *httpTransport) attempt(r *http.Request, body []byte) (got reply, limited bool, err error) {
	turn, err := c.scheduler.take(r.Context(), r.Method)
	if err != nil {
		return reply{}, false, err
	}
	token, err := c.credential.token(r.Context())
	if err != nil {
		c.scheduler.giveBack(turn)
		return reply{}, false, err
	}
	redact := c.secrets.with(c.credential, token)
	got, err = c.exchange(r, redact.bytes(body), token)
	if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "dial" {
		c.scheduler.giveBack(turn)
		return reply{}, false, redact.err(err)
	}
	limited = c.scheduler.finish(turn, got)
	if err != nil {
		return reply{}, false, redact.err(err)
	}
	got.body = redact.bytes(got.body)
	for _, values := range got.header {
		for i := range values {
			values[i] = redact.text(values[i])
		}
	}
	return got, limited, nil
}

var errNoAnswer = fmt.Errorf("the server did not answer within %v", requestTimeout)

func (c *httpTransport) exchange(original *http.Request, body []byte, token string) (reply, error) {
	ctx, cancel := context.WithTimeoutCause(original.Context(), requestTimeout, errNoAnswer)
	defer cancel()
	r, err := http.NewRequestWithContext(ctx, original.Method, original.URL.String(), bytes.NewReader(body))
	if err != nil {
		return reply{}, err
	}
	if original.Header != nil {
		r.Header = original.Header.Clone()
	}
	r.Header.Set("User-Agent", "agentsctl")
	r.Header.Del("Accept-Encoding") // A token could not be found in a body that is still compressed.
	c.authorize(r.Header, token)

	response, err := c.next.RoundTrip(r)
	if err != nil {
		return reply{}, cmp.Or(context.Cause(ctx), err)
	}
	defer response.Body.Close()
	content, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes+1))
	switch {
	case err != nil:
		return reply{}, cmp.Or(context.Cause(ctx), fmt.Errorf("the reply broke off: %w", err))
	case len(content) > maxReplyBytes:
		return reply{}, fmt.Errorf("the reply is larger than %d MiB; check that the tracker's `url` is right", maxReplyBytes>>20)
	}
	return reply{response.StatusCode, response.Header, content}, nil
}

func (got reply) response(r *http.Request) *http.Response {
	got.header.Del("Content-Length")
	return &http.Response{
		StatusCode: got.status, Status: fmt.Sprintf("%d %s", got.status, http.StatusText(got.status)),
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: got.header, Body: io.NopCloser(bytes.NewReader(got.body)), ContentLength: int64(len(got.body)),
		Request: r,
	}
}

func drain(body io.ReadCloser) ([]byte, error) {
	if body == nil {
		return nil, nil
	}
	defer body.Close()
	return io.ReadAll(body)
}

func origin(u *url.URL) string {
	port := cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	return u.Scheme + "://" + net.JoinHostPort(strings.ToLower(u.Hostname()), port)
}

func mutates(method string) bool {
	return method != "" && method != http.MethodGet && method != http.MethodHead
}
