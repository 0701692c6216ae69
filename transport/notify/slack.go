package notify

import (
	"strings"

	"agentsctl/domain/notice"
	"agentsctl/transport/readable"
)

// slackMessage is what an incoming webhook takes.
type slackMessage struct {
	// Text is for a phone's notification. Slack makes links of what is in it, so it has no text of an agent's.
	Text        string       `json:"text"`
	Blocks      []slackBlock `json:"blocks"`
	UnfurlLinks bool         `json:"unfurl_links"`
	UnfurlMedia bool         `json:"unfurl_media"`
}

type slackBlock struct {
	Type string    `json:"type"`
	Text slackText `json:"text"`
}

type slackText struct {
	Type string `json:"type"`
	Text string `json:"text"`
	// Verbatim stops Slack from making links and mentions of bare URLs and names. Only mrkdwn may have it.
	Verbatim bool `json:"verbatim,omitempty"`
}

// maxSlackText leaves room for a fence within the 3,000 characters that Slack allows a section.
const maxSlackText = 2900

var (
	// escapeSlack replaces the characters that begin and end every mention and link.
	escapeSlack = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace
	// breakFences keeps a text from closing its code block. Slack has no escape for a backtick, so a zero-width space parts them.
	breakFences = strings.NewReplacer("``", "`\u200b`\u200b").Replace
)

func forSlack(n notice.Notice) []byte {
	message := slackMessage{Text: escapeSlack(headline(n))}
	add := func(kind, text string) {
		message.Blocks = append(message.Blocks, slackBlock{"section", slackText{kind, text, kind == "mrkdwn"}})
	}
	add("plain_text", fitSlack(title(n)))
	if text := strings.TrimSpace(readable.Text(n.Message)); text != "" {
		add("mrkdwn", "```\n"+fitSlack(breakFences(text))+"\n```")
	}
	if n.Remedy != "" {
		add("mrkdwn", fitSlack(n.Remedy))
	}
	if address := escapeSlack(strings.ReplaceAll(link(n), "|", "%7C")); address != "" && len(address) <= maxSlackText {
		add("mrkdwn", "<"+address+">")
	}
	return jsonLine(message)
}

// fitSlack escapes a text. It cuts the text first, so that no cut falls within an escape.
func fitSlack(text string) string {
	for limit := maxSlackText; ; limit -= limit / 8 {
		if escaped := escapeSlack(notice.Fit(text, limit)); len(escaped) <= maxSlackText {
			return escaped
		}
	}
}
