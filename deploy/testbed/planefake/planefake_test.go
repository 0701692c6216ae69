package planefake

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func ask(s *Server, key, line string) *httptest.ResponseRecorder {
	words := append(strings.SplitN(line, " ", 3), "")
	r, w := httptest.NewRequest(words[0], words[1], strings.NewReader(words[2])), httptest.NewRecorder()
	r.Header.Set("X-API-Key", key)
	s.ServeHTTP(w, r)
	return w
}

// The steps are what a real server was seen to do. Each builds on those before it.
func TestOddities(t *testing.T) {
	s := New("acme")
	me, guest := s.AddUser("me", "me@example.test", Member), s.AddUser("guest", "guest@example.test", Guest)
	me.SetZone(time.FixedZone("", 8*60*60))
	p, key := s.AddProject("GW", me, guest), me.NewKey()
	item, archived, deleted := p.Create(me, "one", "<p>a</p><script>x</script><p>b</p>"), p.Create(me, "two", ""), p.Create(me, "three", "")
	item.Assign(me, me)
	archived.Archive()
	deleted.Delete()
	items := "/api/v1/workspaces/acme/projects/" + p.ID + "/work-items/"
	fill := strings.NewReplacer("$W", "/api/v1/workspaces/acme", "$P", strings.TrimSuffix(items, "/work-items/"), "$I", items+item.ID,
		"$ARCHIVED", items+archived.ID, "$DELETED", items+deleted.ID, "$NEVER", items+newID(), "$GUEST", guest.ID)
	for _, step := range []struct {
		request string
		status  int
		has     string
	}{
		{"PATCH $I {}", 301, ""},
		{"GET $I/?fields=updated_at,unknown", 200, `+08:00"}`},
		{"GET $W/issues/GW-1/", 200, `\u003cdiv\u003e\u003cp\u003ea\u003c/p\u003e\u003cp\u003eb`},
		{"GET $W/work-items/gw-1/", 403, "detail"},
		{"GET $I/?fields=name,parent&expand=name,parent", 200, `{"name":null,"parent":{}}`},
		{"GET $P/work-items/?priority=urgent", 200, `"total_count":1,`},
		{"GET $P/work-items/?per_page=1001", 400, "detail"},
		{"GET $P/work-items/?per_page=0", 500, "error"},
		{"GET $P/work-items/?order_by=unknown", 500, "error"},
		{"GET $P/states/?per_page=2&cursor=2:1:0", 200, "In Progress"},
		{"GET $P/states/?cursor=2:1:0", 200, `"results":[]`},
		{`POST $P/states/ {"name":"Review","color":"#000","group":"started"}`, 200, "Review"},
		{`POST $P/states/ {"name":"Review","color":"#000","group":"started"}`, 409, `"id"`},
		{`PATCH $I/ {"assignees":["$GUEST"],"state_id":"x"}`, 200, `"assignees":[]`},
		{"GET $I/activities/", 200, `"new_value":"guest"`},
		{`PATCH $I/ {"assignees":["x"]}`, 400, `{"assignees":{"0":`},
		{`PATCH $I/ {"assignees":null}`, 400, "assignees"},
		{`PATCH $I/ {"state":"Todo"}`, 400, "state"},
		{"GET $ARCHIVED/", 404, "error"},
		{"PATCH $ARCHIVED/ {}", 200, "two"},
		{"PATCH $DELETED/ {}", 404, "error"},
		{`POST $DELETED/comments/ {"external_source":"s","external_id":"k"}`, 201, ""},
		{`POST $I/comments/ {"external_source":"s","external_id":"k"}`, 409, `"id"`},
		{`POST $I/comments/ {"external_id":"k","comment_html":"<script>&"}`, 201, `"\u003cscript\u003e\u0026"`},
		{`POST $I/comments/ {"comment_html":"newest"}`, 201, ""},
		{"GET $I/comments/?order_by=created_at&fields=comment_html", 200, `[{"comment_html":"newest"},`},
		{`POST $I/comments/ {"comment_html":"\u0000"}`, 400, "comment_html"},
		{"POST $I/comments/ " + strings.Repeat("x", 6<<20), 413, "REQUEST_BODY_TOO_LARGE"},
		{"POST $NEVER/comments/ {}", 400, "error"},
		{"GET $NEVER/comments/", 200, `"results":[]`},
		{"GET $P/issues/" + item.ID + "/relations/", 404, "error"},
	} {
		if w := ask(s, key, fill.Replace(step.request)); w.Code != step.status || !strings.Contains(w.Body.String(), step.has) {
			t.Errorf("%.80s: got %d %s; want %d with %s", step.request, w.Code, w.Body, step.status, step.has)
		}
	}
	for key, status := range map[string]int{"": 401, "wrong": 403, guest.NewKey(): 403} {
		if w := ask(s, key, fill.Replace("PATCH $I/ {}")); w.Code != status {
			t.Errorf("with the key %q: got %d, want %d", key, w.Code, status)
		}
	}

	s.Overlap(2)
	var patches sync.WaitGroup
	patches.Go(func() { ask(s, key, fill.Replace(`PATCH $I/ {"name":"renamed"}`)) })
	patches.Go(func() { ask(s, key, fill.Replace(`PATCH $I/ {"state":"`+p.states[1].ID+`"}`)) })
	patches.Wait()
	if view := item.View(); (view.Name == "renamed") == (view.State == "Todo") {
		t.Errorf("of two overlapping changes one should be lost, but the item is %+v", view)
	}
}

func TestTheRateLimitSlides(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := New("acme")
		me := s.AddUser("me", "me@example.test", Member)
		key := me.NewKey()
		expect := func(key string, status int, header, value string) {
			t.Helper()
			if w := ask(s, key, "GET /api/v1/users/me/"); w.Code != status || w.Header().Get(header) != value {
				t.Errorf("got %d %v, want %d with %s: %s", w.Code, w.Header(), status, header, value)
			}
		}
		expect(key, http.StatusOK, "X-RateLimit-Remaining", "59")
		time.Sleep(20 * time.Second)
		for range 59 {
			expect(key, http.StatusOK, "Retry-After", "")
		}
		expect(key, http.StatusTooManyRequests, "Retry-After", "40")
		expect(me.NewKey(), http.StatusOK, "X-RateLimit-Remaining", "59")
		time.Sleep(40 * time.Second)
		expect(key, http.StatusOK, "X-RateLimit-Remaining", "0")
		expect(key, http.StatusTooManyRequests, "Retry-After", "20")
	})
}
