package gitea

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	sdk "code.gitea.io/sdk/gitea"

	"agentsctl/domain/issue"
	"agentsctl/transport/tracker/forge"
)

// Checks reads only commit statuses, because Gitea reports every check as a status, including its own Actions.
func (s *server) Checks(ctx context.Context, commit string) (checks forge.Checks, err error) {
	type combined struct {
		Total *int `json:"total_count"`
		// Statuses is null if there are none.
		Statuses []*sdk.Status `json:"statuses"`
	}
	statuses, err := counted(func(paging string) ([]*sdk.Status, http.Header, error) {
		page, header, err := get[combined](ctx, s, "commits/"+commit+"/status", paging)
		return append([]*sdk.Status{}, page.Statuses...), header, forge.Validated(err, page.Total != nil)
	})
	for _, status := range statuses {
		if status.State == sdk.StatusFailure || status.State == sdk.StatusError {
			checks.Failed = append(checks.Failed, issue.Check{Name: status.Context, Detail: status.Description, URL: s.absolute(status.TargetURL)})
		}
	}
	return checks, err
}

// absolute completes a link that is only a path, as those of Actions are.
func (s *server) absolute(link string) string {
	if site, err := url.Parse(s.url); err == nil && strings.HasPrefix(link, "/") {
		return site.Scheme + "://" + site.Host + link
	}
	return link
}
