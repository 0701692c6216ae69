// Package notify sends a notice to a webhook or a command, once. A webhook's address is a secret, so no failure quotes the address,
// or anything that might repeat it.
package notify

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"

	"agentsctl/domain/notice"
)

// timeout limits one try, of a webhook or a command.
const timeout = 30 * time.Second

// client follows no redirect, which would give the notice to another server, and the address too as the referrer. Notices are rare,
// so it keeps no connection.
var client = &http.Client{
	Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, ForceAttemptHTTP2: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// Webhook is a receiver that takes a POST.
type Webhook struct {
	URL    string
	Format notice.Format
}

// Send returns nil if the webhook took the notice.
func (w Webhook) Send(ctx context.Context, n notice.Notice) *notice.Failure {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	header, body := encode(w.Format, n)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, strings.TrimSpace(w.URL), bytes.NewReader(body))
	if _, valid := notice.ParseURL(w.URL); !valid || err != nil {
		return &notice.Failure{Reason: "it does not hold a URL; give it only the webhook's address, from https:// on"}
	}
	request.Header = header
	request.Header.Set("User-Agent", "agentsctl")
	request.Header.Set("Idempotency-Key", n.ID)
	reply, err := client.Do(request)
	if err != nil {
		return &notice.Failure{Reason: describeConnection(err)}
	}
	defer reply.Body.Close()
	if reply.StatusCode/100 == 2 {
		return nil
	}
	return w.judge(reply)
}

func encode(format notice.Format, n notice.Notice) (http.Header, []byte) {
	asJSON := http.Header{"Content-Type": {"application/json"}}
	switch format {
	case notice.Slack:
		return asJSON, forSlack(n)
	case notice.Ntfy:
		return forNtfy(n)
	default:
		return asJSON, jsonLine(n)
	}
}

// describeConnection uses words of its own, because the errors of package http quote the URL, the host, or the server's bytes.
func describeConnection(err error) string {
	if _, is := errors.AsType[*net.DNSError](err); is {
		return "its host's name could not be resolved"
	}
	if _, is := errors.AsType[*tls.CertificateVerificationError](err); is {
		return "its TLS certificate is not valid for that host, or not trusted by the controller"
	}
	if errno, is := errors.AsType[syscall.Errno](err); is {
		return "it cannot be reached: " + errno.Error()
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Sprintf("it did not answer in %s", timeout)
	}
	return "the connection ended without an answer in HTTP"
}

// errorCode matches the whole of a reply such as Slack's channel_is_archived. Any other reply might quote the URL.
var errorCode = regexp.MustCompile(`^[a-z]+(_[a-z]+){1,5}$`)

func (w Webhook) judge(reply *http.Response) *notice.Failure {
	failure := &notice.Failure{Reason: strings.TrimSpace(fmt.Sprintf("it answered %d %s", reply.StatusCode, http.StatusText(reply.StatusCode)))}
	start, _ := io.ReadAll(io.LimitReader(reply.Body, 64)) // The status says enough if the body cannot be read.
	if code := strings.TrimSpace(string(start)); errorCode.MatchString(code) && !strings.Contains(w.URL, code) {
		failure.Reason += " (" + code + ")"
	}
	switch status := reply.StatusCode; {
	case status/100 == 3:
		failure.Reason += ", and redirects are not followed; give the final address"
	case status == http.StatusRequestTimeout, status == http.StatusTooManyRequests, status >= http.StatusBadGateway:
		failure.RetryAfter = retryAfter(reply.Header.Get("Retry-After"))
	default:
		failure.Refused = true
	}
	return failure
}

// retryAfter reads seconds or a date. It returns zero for anything else.
func retryAfter(value string) time.Duration {
	if at, err := http.ParseTime(value); err == nil {
		return time.Until(at)
	}
	seconds, _ := strconv.ParseUint(value, 10, 31)
	return time.Duration(seconds) * time.Second
}
