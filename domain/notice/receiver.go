package notice

import (
	"net/url"
	"slices"
	"strings"
)

// Format is the form in which a webhook takes a notice.
type Format string

// The formats.
const (
	JSON  Format = "json"
	Slack Format = "slack"
	Ntfy  Format = "ntfy"
)

// Formats lists them all.
func Formats() []Format { return []Format{JSON, Slack, Ntfy} }

// Receiver is one entry of the config's `notify`. It has exactly one of URL, URLEnv, URLFile and Run.
type Receiver struct {
	// URL is stored, so it is only for an address that is no secret.
	URL     string `json:"url,omitempty"`
	URLEnv  string `json:"url_env,omitempty"`
	URLFile string `json:"url_file,omitempty"`
	Format  Format `json:"format,omitempty"`
	// Run is a shell line, which runs in Dir on the controller.
	Run string `json:"run,omitempty"`
	Dir string `json:"dir,omitempty"`
	// Events lists the types that the receiver gets. If it is empty, the receiver gets all.
	Events []Type `json:"events,omitempty"`
}

// ID depends only on where the receiver is. So a receiver keeps its cursor when the list is reordered, or its other keys change.
func (r Receiver) ID() string { return digest(r.URL, r.URLEnv, r.URLFile, r.Run) }

// Wants reports whether the receiver gets notices of a type.
func (r Receiver) Wants(kind Type) bool { return len(r.Events) == 0 || slices.Contains(r.Events, kind) }

// String names the receiver in messages. It leaves out a URL's path and a command's arguments.
func (r Receiver) String() string {
	switch {
	case r.URLEnv != "":
		return "$" + r.URLEnv
	case r.URLFile != "":
		return r.URLFile
	case r.Run != "":
		for word := range strings.FieldsSeq(r.Run) {
			if !strings.Contains(word, "=") {
				return word
			}
		}
	}
	if address, valid := ParseURL(r.URL); valid {
		return address.Host
	}
	return "a command"
}

// ParseURL reads the address of a web page or a webhook. It returns no error, because that would quote the text.
func ParseURL(text string) (address *url.URL, valid bool) {
	text = strings.TrimSpace(text)
	address, err := url.Parse(text)
	return address, err == nil && (address.Scheme == "http" || address.Scheme == "https") && address.Hostname() != "" && !strings.Contains(text, " ")
}
