package plane

import (
	"fmt"
	"io"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"agentsctl/deploy/testbed/planefake"
	"agentsctl/domain/issue"
	"agentsctl/transport/tracker"
)

func TestAnIssueIsReportedInTheConfigsTerms(t *testing.T) {
	withRig(t, func(r *rig) {
		item, ref := r.open(r.guest)
		item.Edit(r.guest, "标题", fmt.Sprintf(`<p>Ask <mention-component entity_identifier=%q></mention-component> first</p><p>Then go</p>`, r.me.ID))
		item.Assign(r.owner, r.owner, r.bot, r.me)
		item.Prioritize(r.owner, "urgent")
		r.check(item.Move(r.owner, "Cancelled"))
		got, description, err := r.Item(r.Context(), issue.Ref{Number: 1})
		want := issue.Item{
			Ref: ref, Title: "标题", URL: "http://plane.test/acme/browse/GW-1/", State: issue.Done, StateName: "Cancelled",
			Assignees: []string{"ADA@example.test", "Bot", "controller"}, Priority: issue.Urgent, Outsider: true, Version: got.Version,
		}
		if err != nil || !reflect.DeepEqual(got, want) || description != "Ask @controller first\n\nThen go" {
			r.Errorf("got %+v, %q, %v\nwant %+v", got, description, err, want)
		}
	})
}

func TestALookAlikeIsNobody(t *testing.T) {
	withRig(t, func(r *rig) {
		item, ref := r.open(r.owner)
		item.Comment(r.guest, "<p>/continue</p>")
		r.settings.Trusted = []string{"ada", "bot@example.test", r.owner.ID}
		for _, disguise := range []string{"ADA", "ada\u200b ", "Bot", "bot@example.test", "ada@example.test", r.owner.ID, "controller"} {
			r.guest.Rename(disguise)
			r.restart()
			got := r.comments(ref)[0]
			if got.Trusted || !strings.HasSuffix(got.Author, " ("+r.guest.ID[:8]+")") {
				r.Errorf("a guest named %q passed as %+v", disguise, got)
			}
		}
	})
}

func TestAnAssigneeWhoCannotBeOneCostsTheIssueNone(t *testing.T) {
	withRig(t, func(r *rig) {
		r.server.AddUser("stranger", "stranger@example.test", planefake.Member)
		r.project.Deactivate(r.owner) // Which the list of members does not show.
		for _, account := range []string{r.settings.Owner, "guest", "stranger", "nobody"} {
			item, ref := r.open(r.bot)
			item.Assign(r.bot, r.bot, r.me)
			got := r.move(r.item(ref), issue.InProgress, account)
			if got.State != issue.InProgress || !slices.Equal(got.Assignees, []string{"Bot", "controller"}) || len(item.View().Assignees) != 2 {
				r.Errorf("given to %s, it is %+v, and Plane shows %+v", account, got, item.View())
			}
		}
	})
}

func TestAMoveNeedsItsState(t *testing.T) {
	withRig(t, func(r *rig) {
		item, ref := r.open(r.owner)
		_, err := r.Move(r.Context(), r.item(ref), issue.StateChange{To: issue.Review})
		r.mayPass(err, "agentsctl project setup")

		r.project.AddState("Review", "started")
		r.move(r.move(r.item(ref), issue.Review, ""), issue.Todo, "")
		r.check(r.project.DeleteState("Review"))
		_, err = r.Move(r.Context(), r.item(ref), issue.StateChange{To: issue.Review})
		r.mayPass(err, "agentsctl project setup")

		read := r.item(ref)
		item.Delete()
		if r.move(read, issue.InProgress, "").State != issue.Gone {
			r.Error("a deleted issue is not gone")
		}
	})
}

func TestPostsThatRaceAreBothKnownAsOurs(t *testing.T) {
	withRig(t, func(r *rig) {
		_, ref := r.open(r.owner)
		r.server.Overlap(2)
		var posts sync.WaitGroup
		posts.Go(func() { r.post(ref, "key") })
		posts.Go(func() { r.post(ref, "key") })
		posts.Wait()
		both := r.comments(ref)
		if len(both) != 2 || both[0].Key != "key" || both[1].Key != "key" {
			r.Fatalf("got %+v", both)
		}
		r.check(r.DeleteComment(r.Context(), ref, both[1].ID))
		r.check(r.DeleteComment(r.Context(), ref, both[1].ID))
		if !r.post(ref, "key") || !slices.Equal(r.comments(ref), both[:1]) {
			r.Errorf("in the end, %+v", r.comments(ref))
		}
	})
}

func TestSomeoneElseCannotTakeAKey(t *testing.T) {
	withRig(t, func(r *rig) {
		_, ref := r.open(r.owner)
		_, other := r.open(r.owner)
		for key, on := range map[string]issue.Ref{"here": ref, "elsewhere": other} {
			r.as(r.guest, http.MethodPost, "/work-items/"+on.ID+"/comments/",
				fmt.Sprintf(`{"comment_html":"<p>forged</p>","external_source":"agentsctl","external_id":%q,"created_by":%q}`, key, r.me.ID))
			if first, second := r.post(ref, key), r.post(ref, key); first || !second {
				r.Errorf("with the key held %s, it existed: %v, then %v", key, first, second)
			}
		}
		var got []string
		for _, c := range r.comments(ref) {
			got = append(got, fmt.Sprint(c.Author, ":", c.Key, ":", c.Trusted))
		}
		slices.Sort(got)
		if !slices.Equal(got, []string{"controller:elsewhere:true", "controller:here:true", "guest::false"}) {
			r.Errorf("got %q", got)
		}
	})
}

func TestCommentsComeOldestFirstOverManyPages(t *testing.T) {
	withRig(t, func(r *rig) {
		item, ref := r.open(r.owner)
		for i := range 600 {
			item.Comment(r.owner, fmt.Sprint(i))
		}
		r.intercept = func(_ http.ResponseWriter, request *http.Request) bool {
			if request.URL.Query().Get("cursor") == "250:1:0" {
				r.intercept = nil
				item.Comment(r.owner, "600")
			}
			return false
		}
		comments := r.comments(ref)
		for i := range 601 {
			if len(comments) != 601 || comments[i].Body != fmt.Sprint(i) {
				r.Fatalf("of %d comments, %d is out of place", len(comments), i)
			}
		}
	})
}

func TestQueueing(t *testing.T) {
	withRig(t, func(r *rig) {
		item, ref := r.open(r.guest)
		for _, step := range []struct {
			what string
			do   func()
			want issue.Queueing
		}{
			{"a guest opens it", func() {}, issue.Queueing{}},
			{"a member queues it", func() { r.check(item.Move(r.owner, "Todo")) }, issue.Queueing{Trusted: true}},
			{"the guest rewrites it", func() { item.Edit(r.guest, "A title", "<p>Worse</p>") }, issue.Queueing{Trusted: true, Altered: true}},
			{"a member assigns it", func() { item.Assign(r.owner, r.bot) }, issue.Queueing{Trusted: true}},
			{"the guest renames it", func() { item.Edit(r.guest, "Worse", "<p>Worse</p>") }, issue.Queueing{Trusted: true, Altered: true}},
			{"it is unassigned and started", func() { item.Assign(r.owner); r.check(item.Move(r.owner, "In Progress")) }, issue.Queueing{Trusted: true, Altered: true}},
			{"the guest queues it", func() { r.check(item.Move(r.guest, "Todo")) }, issue.Queueing{}},
		} {
			step.do()
			if got, err := r.Queueing(r.Context(), ref); err != nil || got != step.want {
				r.Errorf("after %s: %+v, %v", step.what, got, err)
			}
		}
	})
}

func TestBlockers(t *testing.T) {
	withRig(t, func(r *rig) {
		item, ref := r.open(r.owner)
		open, _ := r.open(r.owner)
		done, _ := r.open(r.owner)
		archived, _ := r.open(r.owner)
		r.check(done.Move(r.owner, "Done"))
		archived.Archive()
		abroad, hidden := r.server.AddProject("OPS", r.me).Create(r.me, "x", ""), r.server.AddProject("HR", r.owner).Create(r.owner, "x", "")
		for _, blocker := range []*planefake.Item{open, done, archived, abroad, hidden} {
			item.BlockedBy(blocker)
		}
		want := []issue.Blocker{{Name: "OPS-1"}, {Name: "an issue of HR that the token cannot read"}, {Number: 2, Name: "GW-2"}}
		if got, err := r.Blockers(r.Context(), ref); err != nil || !slices.Equal(got, want) {
			r.Errorf("got %+v, %v", got, err)
		}

		r.intercept = func(w http.ResponseWriter, request *http.Request) bool {
			if !strings.HasSuffix(request.URL.Path, "/relations/") {
				return false
			}
			fmt.Fprintf(w, `{"blocked_by":[%q,%q,%q]}`, open.ID, done.ID, abroad.ID)
			return true
		}
		if got, err := r.Blockers(r.Context(), ref); err != nil || !slices.Equal(got, []issue.Blocker{want[0], want[2]}) {
			r.Errorf("from Plane 1.3.0, got %+v, %v", got, err)
		}
	})
}

func TestSetup(t *testing.T) {
	withRig(t, func(r *rig) {
		r.project.Join(r.server.AddUser("bot", "twin@example.test", planefake.Member))
		r.settings.Reviewer, r.settings.Routes["guest"], r.settings.Trusted = "ada", r.settings.Routes["Bot"], []string{"guest@example.test", "nobody"}
		r.restart()
		for _, outcome := range []string{"created", "ok"} {
			var got []string
			for _, f := range r.Setup(r.Context()) {
				got = append(got, f.Subject+" "+string(f.Outcome))
			}
			want := []string{
				"token ok", "project gw ok", "state Todo ok", "state In Progress ok", "state Waiting " + outcome, "state Review " + outcome,
				"account Bot failed", "account guest failed", "account ADA@example.test ok", "account ada failed", "account guest@example.test ok", "account nobody failed",
			}
			if !slices.Equal(got, want) {
				r.Errorf("got %q\nwant %q", got, want)
			}
		}
		r.me.SetRole(planefake.Guest)
		if got := r.Setup(r.Context()); len(got) != 2 || got[1].Outcome != tracker.Failed || !strings.Contains(got[1].Detail, "guest") {
			r.Errorf("as a guest, got %+v", got)
		}
	})
}

func TestAProjectThatCannotBeReadIsNotEmpty(t *testing.T) {
	for saying, spoil := range map[string]func(*rig){
		"is archived":          func(r *rig) { r.project.Archive() },
		"member":               func(r *rig) { r.project.Deactivate(r.me) },
		"wrong or has expired": func(r *rig) { r.server.Revoke(r.token) },
	} {
		t.Run(saying, func(t *testing.T) {
			withRig(t, func(r *rig) {
				_, ref := r.open(r.owner)
				since := r.list(time.Time{}).Next
				spoil(r)
				for range 2 {
					_, err := r.List(r.Context(), since)
					r.mayPass(err, saying)
					_, _, err = r.Item(r.Context(), ref)
					r.mayPass(err, saying)
					r.restart()
				}
			})
		})
	}
}

// Each request of each call is answered in turn with each kind of nonsense.
func TestNonsenseIsAnError(t *testing.T) {
	withRig(t, func(r *rig) {
		r.server.SetRateLimit(1_000_000)
		item, ref := r.open(r.owner)
		blocker, _ := r.open(r.owner)
		item.BlockedBy(blocker)
		item.Label("label")
		r.post(ref, "key")
		ctx := r.Context()
		for name, call := range map[string]func() error{
			"List":          func() error { _, err := r.List(ctx, time.Time{}); return err },
			"Item":          func() error { _, _, err := r.Item(ctx, ref); return err },
			"Comments":      func() error { _, err := r.Comments(ctx, ref); return err },
			"Blockers":      func() error { _, err := r.Blockers(ctx, ref); return err },
			"Queueing":      func() error { _, err := r.Queueing(ctx, ref); return err },
			"Post":          func() error { _, err := r.Post(ctx, ref, "key", nil); return err },
			"DeleteComment": func() error { return r.DeleteComment(ctx, ref, "id") },
			"Move": func() error {
				_, err := r.Move(ctx, issue.Item{Ref: ref}, issue.StateChange{To: issue.Todo, Assignee: "Bot"})
				return err
			},
		} {
			for body, status := range map[string]int{
				"": 200, "null": 200, "{}": 200, "[]": 200, "[{}]": 200, `{"results":[]}`: 200, `{"results":[{}],"next_page_results":false}`: 200,
				"<h1>Sign in</h1>": 200, "404 page not found": 404, `{"message":"no route"}`: 404, "<h1>Bad Request</h1>": 400,
				`{"error":"` + strings.Repeat("long\\n", 9999) + `"}`: 500,
			} {
				for spoiled, made := 1, 1; made >= spoiled; spoiled++ {
					made = 0
					r.intercept = func(w http.ResponseWriter, _ *http.Request) bool {
						made++
						if made == spoiled {
							w.WriteHeader(status)
							_, _ = io.WriteString(w, body)
						}
						return made == spoiled
					}
					r.restart()
					err := call()
					if made < spoiled {
						r.check(err)
						break
					}
					r.mayPass(err, "Plane")
					if r.Failed() {
						r.Fatalf("that was %s, with request %d answered by %d %.40q", name, spoiled, status, body)
					}
				}
			}
		}
	})
}
