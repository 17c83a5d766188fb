package api

import (
	"encoding/json"
	"net/http"
	"net/url"
	"time"

	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/model/apierr"
	pb "github.com/recoup/recoup/pkg/api/recovery/v1"
)

// Route adds the service's plain HTTP endpoint. The mux answers other methods with 405.
func (s *Server) Route(mux *http.ServeMux) {
	mux.HandleFunc("GET /api/code-operator/recovery/runs", func(w http.ResponseWriter, r *http.Request) {
		list, err := s.activeRuns(r)
		switch {
		case err == nil:
			writeJSON(w, http.StatusOK, list)
		case apierr.Is(err, apierr.InvalidArgument):
			writeJSON(w, http.StatusUnprocessableEntity, httpError{apierr.From(err).Message})
		default:
			writeJSON(w, http.StatusInternalServerError, httpError{apierr.Safe(err, nil).Message})
		}
	})
}

type httpError struct {
	Error string `json:"error"`
}

type httpRuns struct {
	Runs          []httpRun        `json:"runs"`
	Count         int32            `json:"count"`
	ByState       map[string]int32 `json:"by_state"`
	NextPageToken string           `json:"next_page_token,omitempty"`
}

type httpRun struct {
	AttemptID      string     `json:"attempt_id"`
	TaskID         string     `json:"task_id"`
	State          string     `json:"state"`
	Branch         string     `json:"branch"`
	FailureClass   string     `json:"failure_class"`
	LockedFiles    []string   `json:"locked_files"`
	PreSnapshotIDs []string   `json:"pre_snapshot_ids"`
	FreezeEventUTC *time.Time `json:"freeze_event_utc"`
	NextAction     string     `json:"next_action"`
}

func (s *Server) activeRuns(r *http.Request) (*httpRuns, error) {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, apierr.Invalid("the query cannot be read: %v", err)
	}
	// A mistyped filter must not pass for none.
	for name, values := range query {
		if name != "task_id" && name != "page_token" || len(values) > 1 {
			return nil, apierr.Invalid("%.40q is unknown or repeated; the parameters are task_id and page_token", name)
		}
	}
	resp, err := s.ListActiveRuns(r.Context(), &pb.ListActiveRunsRequest{TaskId: query.Get("task_id"), PageToken: query.Get("page_token"), PageSize: 1000})
	if err != nil {
		return nil, err
	}
	list := &httpRuns{Runs: []httpRun{}, Count: resp.GetCount(), ByState: resp.GetByState(), NextPageToken: resp.GetNextPageToken()}
	for _, run := range resp.GetRuns() {
		item := httpRun{
			AttemptID: run.GetAttemptId(), TaskID: run.GetTaskId(), NextAction: run.GetNextAction(),
			State: enum.Name(run.GetState()), Branch: enum.Name(run.GetBranch()), FailureClass: enum.Name(run.GetFailureClass()),
			LockedFiles: append([]string{}, run.GetLockedFiles()...), PreSnapshotIDs: append([]string{}, run.GetPreSnapshotIds()...),
		}
		if at := run.GetFreezeEventUtc(); at != nil {
			item.FreezeEventUTC = new(at.AsTime())
		}
		list.Runs = append(list.Runs, item)
	}
	return list, nil
}

func writeJSON[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // It fails only if the caller has gone.
}
