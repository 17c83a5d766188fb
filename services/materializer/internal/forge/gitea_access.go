package forge

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/recoup/recoup/internal/model/sources"
)

func isWriteAccess(mode sdk.AccessMode) bool {
	return mode == sdk.AccessModeWrite || mode == sdk.AccessModeAdmin || mode == sdk.AccessModeOwner
}

func (g *gitea) CanWrite(ctx context.Context, p sources.Project, login string) (bool, error) {
	level, _, refusal := g.api(ctx).CollaboratorPermission(p.Owner, p.Name, login)
	if !IsRefusal(refusal) {
		return level != nil && isWriteAccess(level.Permission), refusal
	}
	// Only an admin may ask that, so it is pieced together from what anybody may ask.
	_, _, err := g.api(ctx).GetOrg(p.Owner)
	if err == nil {
		return g.canWriteInOrganization(ctx, p, login, refusal)
	}
	if refused, ok := errors.AsType[*RefusedError](err); !ok || refused.Status != http.StatusNotFound {
		return false, err
	}
	if _, _, err := g.api(ctx).GetUserInfo(p.Owner); err != nil {
		return false, err // It is an organization that the token may not see.
	}
	// In a person's project, those who can be assigned are the writers. In an organization's, readers can be too.
	writers, _, err := g.api(ctx).GetAssignees(p.Owner, p.Name)
	return slices.ContainsFunc(writers, func(u *sdk.User) bool { return u.UserName == login }), err
}

// canWriteInOrganization knows the owners, and the members of the teams that the token's user is in. For anybody else it gives refusal.
func (g *gitea) canWriteInOrganization(ctx context.Context, p sources.Project, login string, refusal error) (bool, error) {
	role, _, err := g.api(ctx).GetOrgPermissions(p.Owner, login)
	if err == nil && role.IsOwner {
		return true, nil
	} else if err = unlessRefused(err); err != nil {
		return false, err
	}
	teams, _, err := g.api(ctx).GetRepoTeams(p.Owner, p.Name)
	for _, team := range teams {
		if !isWriteAccess(sdk.AccessMode(cmp.Or(team.UnitsMap["repo.code"], string(team.Permission)))) {
			continue
		}
		if _, _, err := g.api(ctx).GetTeamMember(team.ID, login); !IsRefusal(err) {
			return err == nil, err
		}
	}
	return false, cmp.Or(err, refusal)
}
