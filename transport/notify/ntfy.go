package notify

import (
	"encoding/base64"
	"net/http"
	"strings"

	"agentsctl/domain/notice"
	"agentsctl/transport/readable"
)

// ntfy turns a body of 4,096 bytes or more into an attachment. These limits keep a message and its remedy below that.
const maxNtfyMessage, maxNtfyRemedy = 3400, 600

// ntfyTags names the emoji that ntfy puts before each type's title.
var ntfyTags = map[notice.Type]string{
	notice.NeedsYou: "question", notice.Errored: "x", notice.Complete: "white_check_mark", notice.TerminalDown: "warning", notice.AgentPaused: "pause_button",
}

func forNtfy(n notice.Notice) (http.Header, []byte) {
	header := http.Header{}
	header.Set("Content-Type", "text/plain; charset=utf-8")
	header.Set("X-Title", headerText(title(n)))
	header.Set("X-Tags", ntfyTags[n.Type])
	header.Set("X-Sequence-ID", n.ID) // A notice that is sent again replaces the first copy.
	if n.Type == notice.NeedsYou {
		header.Set("X-Priority", "high")
	}
	if address := link(n); address != "" {
		header.Set("X-Click", headerText(address))
	}
	body := notice.Fit(readable.Text(n.Message), maxNtfyMessage) + "\n\n" + notice.Fit(n.Remedy, maxNtfyRemedy)
	return header, []byte(strings.TrimSpace(body))
}

// headerText encodes a text as in RFC 2047, unless it is plain ASCII. Package mime would leave alone a text that looks encoded
// already, and ntfy would then decode it.
func headerText(text string) string {
	if !strings.Contains(text, "=?") && !strings.ContainsFunc(text, func(c rune) bool { return c < ' ' || c > '~' }) {
		return text
	}
	return "=?UTF-8?B?" + base64.StdEncoding.EncodeToString([]byte(text)) + "?="
}
