package store

import (
	"maps"
	"math"
	"testing"

	"github.com/recoup/recoup/internal/control/database"
	"github.com/recoup/recoup/internal/control/records"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/testenv"
	"github.com/recoup/recoup/internal/testenv/databases"
	pb "github.com/recoup/recoup/pkg/api/recovery/v1"
	"github.com/recoup/recoup/services/recovery/internal/run"
)

func TestOneRunIsOpenForAFailure(t *testing.T) {
	databases.Each(t, Migrations, func(t *testing.T, config database.Config) {
		s := New(databases.Open(t, config))
		add := func(id, task, want string, wantAnothers bool) {
			t.Helper()
			r, anothers, err := s.Add(t.Context(), "request-"+id, &pb.Run{AttemptId: id, TaskId: task, State: run.Created, Failure: &pb.Failure{Fingerprint: "f"}})
			if err != nil || r.GetAttemptId() != want || anothers != wantAnothers {
				t.Fatalf("Add(%s) = %s, %v, %v; want %s, %v", id, r.GetAttemptId(), anothers, err, want, wantAnothers)
			}
		}
		add("a", "task", "a", false)
		add("a", "task", "a", false)
		add("b", "task", "a", true)
		add("c", "other", "c", false)

		if _, err := s.Change(t.Context(), "a", records.Mark{}, (*run.Tx).Apply); !apierr.Is(err, apierr.WrongState) {
			t.Errorf("applying nothing gave %v", err)
		}
		testenv.Must(s.Change(t.Context(), "a", records.Mark{}, (*run.Tx).End))(t)
		if ledger := testenv.Must(s.Events(t.Context(), "a", 0, math.MaxInt64))(t); len(ledger) != 1 {
			t.Errorf("the ledger is %v, want only the move that was allowed", ledger)
		}
		add("d", "task", "d", false)

		if got := testenv.Must(s.CountBy(t.Context(), "state", Runs(true, "")))(t); !maps.Equal(got, map[string]int32{"created": 2}) {
			t.Errorf("the open runs are %v", got)
		}
		if got := testenv.Must(s.All(t.Context(), Runs(false, "task")))(t); len(got) != 1 || got[0].GetAttemptId() != "a" {
			t.Errorf("the finished runs are %v", got)
		}
	})
}
