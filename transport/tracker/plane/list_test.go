package plane

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"agentsctl/deploy/testbed/planefake"
	"agentsctl/domain/issue"
)

func TestWhatEachCallCosts(t *testing.T) {
	withRig(t, func(r *rig) {
		r.check(r.project.Seed(r.owner, 5000, "Backlog"))
		r.server.Advance(-3 * time.Hour)
		var listed time.Time
		r.costs(5+6, "the first listing", func() { listed = r.list(time.Time{}).Next })
		r.costs(1, "an idle poll", func() { listed = r.list(listed).Next })

		var item issue.Item
		r.check(r.project.Item(7).Move(r.owner, "Todo"))
		r.costs(1, "a poll with a change", func() { item = r.list(listed).Items[0] })
		r.costs(1, "reading by number", func() { r.item(issue.Ref{Number: 7}) })
		r.costs(1, "a move", func() { r.move(item, issue.InProgress, "Bot") })
		r.costs(1, "a comment", func() { r.post(item.Ref, "key") })
		r.costs(2, "the same comment", func() { r.post(item.Ref, "key") })
		r.costs(1, "reading comments", func() { r.comments(item.Ref) })
		r.costs(2, "finding an issue gone", func() { r.item(issue.Ref{Number: 5001}) })
	})
}

func TestABurstOfChangesAgesOut(t *testing.T) {
	withRig(t, func(r *rig) {
		r.check(r.project.Seed(r.owner, 2500, "Backlog"))
		listing := r.list(time.Time{})
		for _, changed := range []int{300, 2500} {
			for number := range changed {
				r.project.Item(number+1).Prioritize(r.owner, "high")
			}
			time.Sleep(time.Minute)
			listing = r.list(listing.Next)
			if len(listing.Items) != changed {
				r.Errorf("%d of %d changes were listed", len(listing.Items), changed)
			}
			listing = r.list(listing.Next)
			if len(listing.Items) != 0 || listing.Pages != 1 {
				r.Errorf("the next poll had %d issues in %d pages", len(listing.Items), listing.Pages)
			}
		}
	})
}

func TestNoIssueIsSkippedWhenOthersChangeBetweenPages(t *testing.T) {
	for name, deletions := range map[string]int{"a few are deleted": 3, "more than pages overlap by": 150} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.check(r.project.Seed(r.owner, 5000, "Todo"))
				deleted, pages := 0, 0
				r.intercept = func(_ http.ResponseWriter, request *http.Request) bool {
					if strings.HasSuffix(request.URL.Path, "/work-items/") {
						pages++
						if pages > 1 && pages < 8 {
							for range deletions {
								deleted++
								r.project.Item(deleted).Delete()
							}
							r.project.Item(5000-pages).Prioritize(r.owner, "low")
							r.open(r.owner)
						}
					}
					return false
				}
				var numbers []int
				for _, item := range r.list(time.Time{}).Items {
					numbers = append(numbers, item.Number)
				}
				first := slices.Index(numbers, deleted+1)
				for i := range 5000 - deleted {
					if first < 0 || first+i >= len(numbers) || numbers[first+i] != deleted+1+i {
						r.Fatalf("issue %d was skipped or repeated", deleted+1+i)
					}
				}
			})
		})
	}
}

func TestFiftyIssuesInFlightKeepWithinTheRateLimit(t *testing.T) {
	withRig(t, func(r *rig) {
		r.check(r.project.Seed(r.owner, 5000, "Todo"))
		r.project.AddState("Review", "started")
		listing := r.list(time.Time{})
		var work sync.WaitGroup
		for _, item := range listing.Items[:50] {
			work.Go(func() {
				r.comments(item.Ref)
				r.move(r.item(item.Ref), issue.InProgress, "")
				r.post(item.Ref, item.ID+":started")
				time.Sleep(2 * time.Minute)
				r.post(item.Ref, item.ID+":result")
				r.move(r.item(item.Ref), issue.Review, r.settings.Owner)
			})
		}
		for start, reviewed := time.Now(), map[int]bool{}; len(reviewed) < 50; time.Sleep(100 * time.Millisecond) {
			if time.Since(start) > 15*time.Minute {
				r.Errorf("only %d issues were seen in Review", len(reviewed))
				break
			}
			listing = r.list(listing.Next)
			for _, item := range listing.Items {
				if item.State == issue.Review {
					reviewed[item.Number] = true
				}
			}
		}
		work.Wait()
		requests := r.server.Requests()
		for i, request := range requests[59:] {
			if span := request.At.Sub(requests[i].At); span < time.Minute {
				r.Fatalf("60 requests came within %v", span)
			}
		}
	})
}

func TestAKeyThatIsUsedUpIsWaitedFor(t *testing.T) {
	withRig(t, func(r *rig) {
		_, ref := r.open(r.owner)
		for len(r.server.Requests()) < planefake.RealRateLimit {
			request := httptest.NewRequest(http.MethodGet, "/api/v1/users/me/", nil)
			request.Header.Set("X-API-Key", r.token)
			r.server.ServeHTTP(httptest.NewRecorder(), request)
		}
		began := time.Now()
		r.post(ref, "key")
		turnedAway := slices.DeleteFunc(r.server.Requests(), func(made planefake.Request) bool { return made.Status != http.StatusTooManyRequests })
		if len(turnedAway) != 1 || time.Since(began) != time.Minute || len(r.comments(ref)) != 1 {
			r.Errorf("after %v and %d refusals there are %d comments", time.Since(began), len(turnedAway), len(r.comments(ref)))
		}
	})
}

func TestNamesAreLookedUpOnceAndThenEveryFewMinutes(t *testing.T) {
	withRig(t, func(r *rig) {
		item, ref := r.open(r.bot)
		r.item(ref)
		r.project.AddState("Shipped", "completed")
		r.check(item.Move(r.owner, "Shipped"))
		item.Label("model:x")
		r.intercept = func(http.ResponseWriter, *http.Request) bool {
			time.Sleep(time.Second) // So that the readers meet.
			return false
		}
		r.costs(10+2, "ten readers of a new state and label", func() {
			var readers sync.WaitGroup
			for range 10 {
				readers.Go(func() {
					if got := r.item(ref); got.State != issue.Done || !slices.Equal(got.Labels, []string{"model:x"}) || got.Outsider {
						r.Errorf("got %+v", got)
					}
				})
			}
			readers.Wait()
		})

		item.Comment(r.owner, `<p><mention-component entity_identifier="nobody"></mention-component></p>`)
		r.costs(1+3, "a comment that names an unknown user", func() { r.comments(ref) })
		r.costs(1, "the same again", func() { r.comments(ref) })

		r.check(r.project.RenameState("Shipped", "review"))
		r.bot.SetRole(planefake.Guest)
		time.Sleep(maxAge)
		if got := r.item(ref); got.State != issue.Review || got.StateName != "review" || !got.Outsider {
			r.Errorf("later, got %+v", got)
		}
	})
}
