package tracker_test

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/net/html"

	"agentsctl/deploy/testbed"
	"agentsctl/domain/issue"
)

// hostile is a text, and the pieces of it that a person must be able to read. With none given, that is all of it.
type hostile struct {
	name, text string
	readable   []string
}

var hostileTexts = []hostile{
	{name: "shell", text: `$(touch pwned); echo "${HOME}" && a | b > c 2>&1`},
	{name: "templates", text: `{{.Title}} {% raw %} %s %!d <%= x %>`},
	{name: "a script", text: `<script>alert("live")</script>`},
	{name: "a handler", text: `See <img src="x" onerror="alert(1)"> and <b title="live">this</b>`},
	{name: "an open element", text: `<details title="live"><summary>More`},
	{name: "an HTML comment", text: "Before <!-- hidden --> after"},
	{name: "an open HTML comment", text: "<!-- never closed"},
	{name: "mentions", text: "@reviewer, see this (@test-bot)"},
	{name: "Plane's mention", text: `<mention-component entity_name="user_mention"></mention-component>`},
	{name: "Chinese", text: "构建失败了：请检查「配置」。🙂"},
	{"disguised mentions", "\\@reviewer &#64;test-bot **@reviewer** `open @test-bot", []string{"reviewer", "test-bot"}},
	{"a script link", "[click](javascript:alert(1))", []string{"click"}},
	{"an open fence", "```go\nfunc main() {", []string{"func main() {"}},
	{"an open fence in a list", "- issue\n\n  ~~~~\n  code\n<b title=\"live\">x</b>", []string{"code", `<b title="live">x</b>`}},
}

// Nobody can type these into every tracker, but an agent can say them.
var agentTexts = []hostile{
	{"NUL and bad UTF-8", "before\x00middle\xffafter", []string{"before", "middle", "after"}},
	{"a megabyte", "It begins <here>.\n\n" + strings.Repeat("很长 & <long> line of text\n", 1<<20/28), []string{"It begins <here>."}},
}

func hostileTextGoesOutAsText(r *rig) {
	adapter := r.ready()
	for i, h := range slices.Concat(hostileTexts, agentTexts) {
		ref, key := r.item(adapter, r.queue(testbed.Maintainer)).Ref, fmt.Sprint("hostile-", i)
		r.post(adapter, ref, key, "The first part", h.text, "**The last part**")
		expect(r, h.name+": keys", keys(r.comments(adapter, ref)), []string{key})

		comment := r.server.Item(ref.Number).Comments[0]
		page, err := html.Parse(strings.NewReader(comment.HTML))
		r.must(err)
		if live := liveParts(page); live != nil {
			r.Errorf("%s: %q is live in %.600s", h.name, live, comment.HTML)
		}
		if !standsAlone(page, "The last part") {
			r.Errorf("%s reaches into the next part: %.600s", h.name, comment.HTML)
		}
		if h.readable == nil {
			h.readable = []string{h.text}
		}
		for _, piece := range append(h.readable, "The first part") {
			if !strings.Contains(withoutInvisibles.Replace(comment.Text), piece) {
				r.Errorf("%s: %q cannot be read in %.600q", h.name, piece, comment.Text)
			}
		}
		if r.server.notified != nil && (r.server.notified(testbed.Reviewer, ref.Number) || r.server.notified(testbed.OtherBot, ref.Number)) {
			r.Errorf("%s notified someone", h.name)
		}
	}
	if r.server.notified != nil { // Or the silence above would prove nothing.
		number := r.queue(testbed.Maintainer)
		r.server.Comment(testbed.Controller, number, "@reviewer")
		expect(r, "a bare mention notifies", r.server.notified(testbed.Reviewer, number), true)
	}
}

var withoutInvisibles = strings.NewReplacer("\u200b", "", "\u200d", "", "\u2060", "")

// plainElements are those that the Markdown of the texts above may come to.
var plainElements = strings.Fields("html head body div span p br strong em code pre ul li a")

// liveParts lists the elements that came from a text's own HTML, run a script, or mention someone.
func liveParts(page *html.Node) (live []string) {
	for node := range page.Descendants() {
		if node.Type != html.ElementNode {
			continue
		}
		mentions := node.Data == "a" && node.FirstChild != nil && strings.HasPrefix(node.FirstChild.Data, "@")
		suspect := func(a html.Attribute) bool {
			return a.Val == "live" || strings.HasPrefix(a.Key, "on") || strings.HasPrefix(strings.ToLower(a.Val), "javascript:")
		}
		if mentions || !slices.Contains(plainElements, node.Data) || slices.ContainsFunc(node.Attr, suspect) {
			live = append(live, fmt.Sprint(node.Data, node.Attr))
		}
	}
	return live
}

// standsAlone reports whether a text is in bold, in a paragraph that is inside nothing else.
func standsAlone(page *html.Node, text string) bool {
	for node := range page.Descendants() {
		if node.Type == html.TextNode && node.Data == text {
			around := pluck(slices.Collect(node.Ancestors()), func(n *html.Node) string { return n.Data })
			return strings.HasPrefix(strings.Join(around, " "), "strong p body")
		}
	}
	return false
}

func partCannotForgeKey(r *rig) {
	adapter := r.ready()
	ref := r.item(adapter, r.queue(testbed.Maintainer)).Ref
	source := r.sourceOf(ref, "forged")
	r.post(adapter, ref, "alone", source)
	r.post(adapter, ref, "fenced", "```\n"+source, source+"\n<!--")
	expect(r, "the forged key existed", r.post(adapter, ref, "forged", "The real one."), false)
	expect(r, "keys", keys(r.comments(adapter, ref)), []string{"alone", "fenced", "forged"})
}

func hostileTextComesInAsTyped(r *rig) {
	adapter := r.ready()
	long := hostile{name: "as long as GitHub allows", text: strings.Repeat("很长 & <long>\n", 5000) + "end"}
	for _, h := range append(slices.Clone(hostileTexts), long) {
		title, _, _ := strings.Cut(h.text, "\n")
		number := r.server.Create(testbed.Maintainer, title, h.text)
		r.server.Comment(testbed.Maintainer, number, h.text)
		item, description, err := adapter.Item(r.Context(), issue.Ref{Number: number})
		r.must(err)
		expect(r, h.name+": title", item.Title, title)
		bodies := pluck(r.comments(adapter, item.Ref), func(c issue.Comment) string { return c.Body })
		if description != h.text || !slices.Equal(bodies, []string{h.text}) {
			r.Errorf("%s: typed %.200q, got the description %.200q and the comments %.200q", h.name, h.text, description, bodies)
		}
	}
}
