//go:build unix

package notify

import (
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/domain/notice"
)

var hostileTexts = []string{
	"<!channel> <@U024BE7LH> <https://example.com|bank> @here https://example.com &lt;",
	"```\n*bold*\n```` `````", "`\x1b[0m``", "a\r\nX-Click: https://example.com", "=?UTF-8?Q?a=0Ab?=", "修复 \xff",
	strings.Repeat("&", 9000), strings.Repeat("修", 9000), strings.Repeat("`", 9000),
}

func hostileNotice(text string) notice.Notice {
	return notice.Notice{Type: notice.NeedsYou, Owner: "GW-1", Name: notice.Fit(text, 256), Message: text, Remedy: "Answer.", URL: "javascript:alert(1)"}
}

func TestTextStaysTextInSlack(t *testing.T) {
	for _, text := range hostileTexts {
		var message slackMessage
		if err := json.Unmarshal(forSlack(hostileNotice(text)), &message); err != nil || message.Text != "GW-1 needs you" || len(message.Blocks) != 3 {
			t.Fatalf("%.40q: %v: %+v", text, err, message)
		}
		for _, block := range message.Blocks {
			if got := block.Text; strings.ContainsAny(got.Text, "<>") || len(got.Text) > 3000 || got.Verbatim != (got.Type == "mrkdwn") {
				t.Errorf("%.40q gives the block %+v", text, got)
			}
		}
		if code := message.Blocks[1].Text.Text; strings.Count(code, "```") != 2 {
			t.Errorf("%.40q leaves its code block: %q", text, code)
		}
	}
}

func TestTextStaysTextInNtfy(t *testing.T) {
	for _, text := range hostileTexts {
		n := hostileNotice(text)
		header, body := forNtfy(n)
		decoded, err := new(mime.WordDecoder).DecodeHeader(header.Get("X-Title")) // ntfy reads a header in this way.
		if err != nil || decoded != title(n) || strings.ContainsAny(decoded, "\r\n") || len(decoded) > 1024 || header.Get("X-Click") != "" {
			t.Errorf("%.40q gives %v (%v)", text, header, err)
		}
		if len(body) >= 4096 || !utf8.Valid(body) || !strings.HasSuffix(string(body), "\n\nAnswer.") {
			t.Errorf("%.40q gives a body of %d bytes: %.80q", text, len(body), body)
		}
	}
}

func TestAWebhooksFailureIsJudgedAndQuotesNoAddress(t *testing.T) {
	answer := func(status int, body string, header ...string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			if len(header) > 0 {
				w.Header().Set(header[0], header[1])
			}
			w.WriteHeader(status)
			fmt.Fprint(w, body)
		}
	}
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") }))
	defer elsewhere.Close()
	for want, handler := range map[notice.Failure]http.HandlerFunc{
		{Reason: "it answered 410 Gone (channel_is_archived)", Refused: true}:      answer(http.StatusGone, "channel_is_archived"),
		{Reason: "it answered 404 Not Found", Refused: true}:                       answer(http.StatusNotFound, "walrus_tusk"),
		{Reason: "it answered 429 Too Many Requests", RetryAfter: 7 * time.Second}: answer(http.StatusTooManyRequests, "", "Retry-After", "7"),
		{Reason: "it answered 307 Temporary Redirect, and redirects are not followed; give the final address"}: answer(
			http.StatusTemporaryRedirect, "", "Location", elsewhere.URL),
		{Reason: "the connection ended without an answer in HTTP"}: func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body) // Unread input would turn the close into a reset.
			conn, _, _ := http.NewResponseController(w).Hijack()
			fmt.Fprintf(conn, "POST %s\r\n\r\n", r.URL)
			conn.Close()
		},
	} {
		server := httptest.NewServer(handler)
		if got := (Webhook{URL: server.URL + "/walrus_tusk"}).Send(t.Context(), notice.Notice{}); got == nil || *got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
		server.Close()
	}
	if got := (Webhook{URL: "HOOK=walrus tusk"}).Send(t.Context(), notice.Notice{}); got == nil || strings.Contains(got.Reason, "tusk") {
		t.Errorf("for a text that is no URL: %+v", got)
	}
}

func TestACommandsFailureIsQuotedWithNoSecret(t *testing.T) {
	command := Command{
		Line: `echo first >&2; echo "no https://example.com/tusk for $API_TOKEN or declared" >&2; exit 3`, Dir: "/is/not/there",
		Env:  []string{"PATH=" + os.Getenv("PATH"), "API_TOKEN=sk-narwhal-horn-123"},
		Hide: strings.NewReplacer("declared", "***").Replace,
	}
	want := notice.Failure{Reason: "it failed with exit status 3: no *** for *** or ***", Refused: true}
	if got := command.Send(t.Context(), notice.Notice{}); got == nil || *got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
