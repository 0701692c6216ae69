package main

import (
	"bufio"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/deploy/testbed"
)

// serveDashboard starts `agentsctl ui`, and returns the link that it prints.
func serveDashboard(b *testbed.Bed, flags ...string) (ui *testbed.Process, link string) {
	ui = b.Start(append([]string{"ui"}, flags...)...)
	ui.UntilPrinted("Ctrl-C")
	return ui, regexp.MustCompile(`http://\S+`).FindString(ui.Output())
}

// visitor has opened the dashboard's link, with no browser.
type visitor struct {
	t      *testing.T
	client *http.Client
	base   *url.URL
}

func visit(t *testing.T, link string) visitor {
	t.Helper()
	jar, _ := cookiejar.New(nil)
	v := visitor{t: t, client: &http.Client{Jar: jar, Timeout: 90 * time.Second}, base: &url.URL{}}
	reply := v.send(link, nil)
	defer reply.Body.Close()
	v.base = reply.Request.URL
	return v
}

// send posts a form if it is given one. headers are names and values in turn.
func (v visitor) send(path string, form url.Values, headers ...string) *http.Response {
	v.t.Helper()
	to, _ := v.base.Parse(path)
	request, _ := http.NewRequestWithContext(v.t.Context(), map[bool]string{true: http.MethodPost, false: http.MethodGet}[form != nil], to.String(), strings.NewReader(form.Encode()))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for n := 0; n < len(headers); n += 2 {
		request.Header.Set(headers[n], headers[n+1])
	}
	request.Host = request.Header.Get("Host")
	reply, err := v.client.Do(request)
	if err != nil {
		v.t.Fatal(err)
	}
	return reply
}

func (v visitor) read(path string, form url.Values, headers ...string) (status int, body string) {
	v.t.Helper()
	reply := v.send(path, form, headers...)
	defer reply.Body.Close()
	text, _ := io.ReadAll(reply.Body)
	return reply.StatusCode, string(text)
}

func (v visitor) page(path string) string {
	v.t.Helper()
	_, body := v.read(path, nil)
	return body
}

// words returns a page with its commands in backticks, as other messages have them.
func (v visitor) words(path string) string {
	v.t.Helper()
	return html.UnescapeString(strings.NewReplacer("<code>", "`", "</code>", "`").Replace(v.page(path)))
}

// press returns the question or the error; nothing if the action is done.
func (v visitor) press(verb, id, agreed string) string {
	v.t.Helper()
	_, body := v.read("act", url.Values{"verb": {verb}, "id": {id}, "agreed": {agreed}}, "Origin", "http://"+v.base.Host)
	var answer struct{ Question, Error string }
	if err := json.Unmarshal([]byte(body), &answer); err != nil {
		v.t.Fatal(err, body)
	}
	return answer.Question + answer.Error
}

func TestTheDashboardAdmitsOnlyTheBrowserThatUsedItsLink(t *testing.T) {
	b := newBed(t)
	exits(t, b.Run("ui", "--listen", "0.0.0.0:0"), 2, "not a loopback address", "ssh -L")
	id := b.Plan("plan", "create", planFile(b, logged("a", "true"))).ID
	ui, link := serveDashboard(b)
	v := visit(t, link)
	stranger := visitor{t, &http.Client{}, v.base}
	cancel, own := url.Values{"verb": {"Cancel"}, "id": {id}, "agreed": {"yes"}}, "http://"+v.base.Host
	for name, tc := range map[string]struct {
		who     visitor
		path    string
		form    url.Values
		headers []string
		want    int
	}{
		"the visitor":                  {v, "plans", nil, nil, http.StatusOK},
		"the link a second time":       {stranger, link, nil, nil, http.StatusUnauthorized},
		"no token":                     {stranger, "/", nil, nil, http.StatusUnauthorized},
		"the path without the cookie":  {stranger, "plans", nil, nil, http.StatusUnauthorized},
		"an action without the cookie": {stranger, "act", cancel, []string{"Origin", own}, http.StatusUnauthorized},
		"another name for this host":   {v, "plans", nil, []string{"Host", "rebound.example:" + v.base.Port()}, http.StatusForbidden},
		"a read from another origin":   {v, "plans", nil, []string{"Origin", "http://127.0.0.1:1"}, http.StatusForbidden},
		"an action from another port":  {v, "act", cancel, []string{"Origin", "http://127.0.0.1:1"}, http.StatusForbidden},
		"an action from no origin":     {v, "act", cancel, nil, http.StatusForbidden},
		"an action by a link":          {v, "act?" + cancel.Encode(), nil, nil, http.StatusMethodNotAllowed},
	} {
		status, body := tc.who.read(tc.path, tc.form, tc.headers...)
		equal(t, name, status, tc.want)
		equal(t, name+" sees the plan", strings.Contains(body, id), tc.want == http.StatusOK)
	}
	equal(t, "cookies for another server on this host", len(v.client.Jar.Cookies(&url.URL{Scheme: "http", Host: "127.0.0.1:1", Path: "/"})), 0)
	contains(t, v.press("Cancel", id, ""), "for good")
	equal(t, "after all that, and a question", b.Show(id).State, "queued")
	equal(t, "the answer to yes", v.press("Cancel", id, "yes"), "")
	equal(t, "then", b.Show(id).State, "cancelled")

	ui.UntilPrinted("For another browser")
	contains(t, visit(t, regexp.MustCompile(`browser: (\S+)`).FindStringSubmatch(ui.Output())[1]).page("plans"), id)
}

func TestTheDashboardShowsPartOfALongLogOrDiff(t *testing.T) {
	b := newBed(t)
	b.Mkdir("app")
	id := b.Plan("run", b.Write("plan.yaml", "source: ./app\nsteps: [{run: seq 400000 | tee numbers}]")).ID
	_, link := serveDashboard(b)
	v := visit(t, link)
	page := v.page("plans/" + id)
	contains(t, page, ">400000<", "Earlier lines")
	equal(t, "the page is short", len(page) < 100_000, true)
	equal(t, "lines in the whole log", strings.Count(v.page("log/"+id+"-1"), "\n"), 400_000)
	for _, path := range []string{"diff/" + id, "diff/" + id + "?from=c1&to=c2"} {
		start := v.words(path)
		contains(t, start, ">+1<", "only the start")
		equal(t, "the advice of "+path+" shows the end", strings.Contains(obey(t, b, start, " diff "), "\n+400000\n"), true)
	}
	status, body := v.read("plans/nosuch", nil)
	equal(t, "an unknown plan", status, http.StatusNotFound)
	contains(t, body, "not found")
}

func TestTheDashboardOutlastsAQuorumAndHasOnlyItsUsersRights(t *testing.T) {
	b, c := newCluster(t)
	b.Configure(someTerminal)
	id := testbed.Decode[testbed.Plan](b, note(b, "first", "--json")).ID
	b.Must("cluster", "credential", "onlooker", "--role", "viewer", "--out", b.Path("viewer.yaml"))
	_, link := serveDashboard(b, "--context", b.Path("viewer.yaml"))
	v := visit(t, link)
	contains(t, v.press("Cancel", id, "yes"), "viewer")
	equal(t, "the plan", b.Show(id).State, "queued")

	stream := v.send("./", nil, "Accept", "text/event-stream")
	defer stream.Body.Close()
	events := bufio.NewScanner(stream.Body)
	until := func(parts ...string) {
		b.Until("an event has "+strings.Join(parts, " and "), func() bool {
			if !events.Scan() {
				t.Fatal("the stream has ended", events.Err())
			}
			return regexp.MustCompile(strings.Join(parts, ".*")).MatchString(events.Text())
		})
	}
	until("Nothing needs you")
	leader := c.Leader()
	leader.Kill()
	until("Node down", "agentsctl cluster remove "+leader.Name, `"trouble":""`)
	c.Leader().Kill()
	until("Node down", "Node down", "may be behind")
}
