package config

import (
	"regexp"
	"slices"
	"strings"

	"agentsctl/domain/document"
	"agentsctl/domain/notice"
)

// maxReceivers keeps small the commit that moves a cursor, which reads every receiver's.
const maxReceivers = 100

// readReceivers never quotes a text back, since it may be a webhook's secret address.
func readReceivers(v document.Value, dir string) (receivers []notice.Receiver) {
	for _, item := range v.Items() {
		r := readReceiver(item, dir)
		if item.Valid() && slices.ContainsFunc(receivers, func(other notice.Receiver) bool { return other.ID() == r.ID() }) {
			item.Failf("this receiver is already in the list; keep one entry, with all of its `events`")
		}
		receivers = append(receivers, r)
	}
	if len(receivers) > maxReceivers {
		v.Failf("`notify` passes the limit of %d receivers; have one of them pass notices on", maxReceivers)
	}
	return receivers
}

func readReceiver(v document.Value, dir string) (r notice.Receiver) {
	if v.IsScalar() {
		v.Failf("an entry of `notify` says where a receiver is; write, say, `- {url_env: SLACK_HOOK, format: slack}`")
		return r
	}
	v.Read(document.Fields{
		"url": func(v document.Value) { r.URL = readWebhookURL(v) },
		"url_env": func(v document.Value) {
			r.URLEnv = v.NonBlankText()
			if r.URLEnv != "" && !envNamePattern.MatchString(r.URLEnv) {
				v.Failf("`url_env` is the name of a variable of the controller's, such as SLACK_HOOK, with no `$`")
			}
		},
		"url_file": func(v document.Value) {
			r.URLFile = readPath(v, dir)
			if strings.Contains(r.URLFile, "http:/") || strings.Contains(r.URLFile, "https:/") {
				v.Failf("this looks like the URL itself; put it in a file, and give that file's path")
			}
		},
		"format": func(v document.Value) { r.Format = document.OneOf(v, notice.Formats()...) },
		"run":    func(v document.Value) { r.Run = v.NonBlankText() },
		"dir":    func(v document.Value) { r.Dir = readPath(v, dir) },
		"events": func(v document.Value) {
			r.Events = document.List(v, func(v document.Value) notice.Type { return document.OneOf(v, notice.Types()...) })
			if len(r.Events) == 0 && v.Valid() {
				v.Failf("`events` is empty; list some types, such as [needs_you, errored], or remove it to get all")
			}
		},
	})
	places := slices.DeleteFunc([]string{r.URL, r.URLEnv, r.URLFile, r.Run}, func(place string) bool { return place == "" })
	switch {
	case !v.Valid():
	case len(places) != 1:
		v.Failf("a receiver is in one place; give one of `url_env`, `url_file`, `url` and `run`")
	case r.Run != "" && r.Format != "":
		v.Failf("a command always gets the JSON on stdin; remove `format`")
	case r.Run == "" && r.Dir != "":
		v.Failf("`dir` is where a command runs, and this receiver has no `run`; remove `dir`")
	case r.Run != "" && r.Dir == "":
		r.Dir = dir
	case r.Run == "" && r.Format == "":
		r.Format = notice.JSON
	}
	return r
}

// secretHosts let anyone who knows a URL post to it. On ntfy.sh they can also read what is posted.
var secretHosts = []string{"hooks.slack.com", "ntfy.sh"}

// longWord matches a part of a path that is as long as the tokens in webhooks' URLs.
var longWord = regexp.MustCompile(`[A-Za-z0-9]{20,}|[0-9a-fA-F-]{36}`)

func readWebhookURL(v document.Value) string {
	text := strings.TrimSpace(v.NonBlankText())
	switch address, valid := notice.ParseURL(text); {
	case text == "":
	case !valid:
		v.Failf("`url` is a webhook's address, such as https://alerts.example.com/agents; to take it from a variable, use `url_env`")
	case address.User != nil || address.RawQuery != "" || longWord.MatchString(address.Path) || slices.Contains(secretHosts, strings.ToLower(address.Hostname())):
		v.Failf("this URL looks like a secret, and the config is stored; name a file that holds it with `url_file`, or a variable with `url_env`")
	}
	return text
}

// Receiver returns the receiver that has an ID.
func (c Config) Receiver(id string) (notice.Receiver, bool) {
	for _, r := range c.Notify {
		if r.ID() == id {
			return r, true
		}
	}
	return notice.Receiver{}, false
}
