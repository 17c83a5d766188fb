package mcp

import (
	"context"
	"os"
	"path/filepath"

	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/base/paths"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/sources"
	"github.com/recoup/recoup/internal/server/rpc"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
	materializerv1 "github.com/recoup/recoup/pkg/api/materializer/v1"
)

type addRequest struct {
	taskRef
	Sources []wantedSource `json:"sources"`
}

type wantedSource struct {
	From string `json:"from" jsonschema:"a repository's URL, or the absolute path of a repository or a folder"`
	Base string `json:"base,omitempty" jsonschema:"the branch, tag or commit to start from; by default the repository's default branch"`
}

type addResult struct {
	Added   []source `json:"added" jsonschema:"empty if the task had them already"`
	Sources []source `json:"sources" jsonschema:"all that the task has now"`
}

// source gives a repository a worktree. The caller has no say in that, since a link would be the user's live checkout.
func (w wantedSource) source() (*materializerv1.Source, error) {
	if sources.IsURL(w.From) {
		return &materializerv1.Source{Repository: w.From, Base: w.Base}, nil
	}
	// With its links resolved, it is what the user's allowance is judged against.
	path, err := paths.Canonical(w.From)
	if err != nil || !filepath.IsAbs(w.From) {
		return nil, apierr.Invalid("%q is neither a URL nor the absolute path of a directory", w.From)
	}
	if _, err := os.Lstat(filepath.Join(path, ".git")); err == nil || filepath.Ext(path) == ".git" {
		return &materializerv1.Source{Repository: path, Base: w.Base}, nil
	}
	return &materializerv1.Source{Folder: path, Base: w.Base}, nil
}

func (t Tools) addSources(ctx context.Context, in addRequest) (result addResult, err error) {
	req := &launchv1.AttachSourcesRequest{Live: true, ForAgent: true}
	if req.TaskId, err = t.resolve(in.taskRef); err != nil {
		return result, err
	}
	for _, wanted := range in.Sources {
		source, err := wanted.source()
		if err != nil {
			return result, err
		}
		req.Sources = append(req.Sources, source)
	}
	for resp, err := range rpc.Messages(t.Workspaces.AttachSources(ctx, req)) {
		if err != nil {
			return result, err
		}
		result = addResult{describe(resp.GetAttached()), describe(resp.GetUpdate().GetTask().GetSources())}
	}
	return result, nil
}

type recoveryRequest struct {
	taskRef
	Summary string `json:"summary,omitempty" jsonschema:"what you know of the failure, for the fixer"`
}

type recoveryResult struct {
	RunID    string `json:"run_id"`
	Existing bool   `json:"existing" jsonschema:"the task had this run open already"`
}

func (t Tools) startRecovery(ctx context.Context, in recoveryRequest) (recoveryResult, error) {
	id, err := t.resolve(in.taskRef)
	if err != nil {
		return recoveryResult{}, err
	}
	resp, err := t.Launch.StartTaskRecovery(ctx, &launchv1.StartTaskRecoveryRequest{RequestId: ids.New(), TaskId: id, Summary: in.Summary})
	return recoveryResult{resp.GetRunId(), resp.GetExisting()}, err
}
