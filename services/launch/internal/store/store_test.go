package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/recoup/recoup/internal/control/database"
	"github.com/recoup/recoup/internal/control/records"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/testenv"
	"github.com/recoup/recoup/internal/testenv/databases"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	pb "github.com/recoup/recoup/pkg/api/launch/v1"
	"github.com/recoup/recoup/services/launch/internal/task"
)

func TestStore(t *testing.T) {
	databases.Each(t, Migrations, func(t *testing.T, config database.Config) {
		s := New(databases.Open(t, config), wantsNone)
		for _, id := range []string{"aa01", "aa02", "ab03"} {
			testenv.Must(s.Add(t.Context(), "request-"+id, &pb.Task{Id: id}, prompt("a prompt with \x00 and 'quotes'")))(t)
		}
		for name, test := range map[string]func(*testing.T, *Store){
			"a repeated request": repeatedRequest, "prefixes": prefixes, "pages": pages, "marks and watches": marksAndWatches,
		} {
			t.Run(name, func(t *testing.T) { test(t, s) })
		}
	})
}

func repeatedRequest(t *testing.T, s *Store) {
	if got := testenv.Must(s.Add(t.Context(), "request-aa01", &pb.Task{Id: "ff"}, prompt("again")))(t); got.GetId() != "aa01" {
		t.Errorf("got task %s, want the first", got.GetId())
	}
	if got := testenv.Must(s.Opening(t.Context(), "aa01", 1))(t).GetPrompt(); got != "a prompt with \x00 and 'quotes'" {
		t.Errorf("the prompt is %q", got)
	}
}

func prefixes(t *testing.T, s *Store) {
	if got := testenv.Must(s.Find(t.Context(), "AB"))(t); got.GetId() != "ab03" {
		t.Errorf("found %s", got.GetId())
	}
	for prefix, want := range map[string]commonv1.ErrorReason{"aa": apierr.AmbiguousID, "a%": apierr.NotFound, "c": apierr.NotFound, "": apierr.InvalidArgument} {
		if _, err := s.Find(t.Context(), prefix); !apierr.Is(err, want) {
			t.Errorf("Find(%q) = %v, want %v", prefix, err, want)
		}
	}
}

func pages(t *testing.T, s *Store) {
	var got []string
	for page := (records.Page{Size: 2}); ; {
		tasks, next, err := s.List(t.Context(), records.Filter{}, page)
		for _, task := range testenv.Must(tasks, err)(t) {
			got = append(got, task.GetId())
		}
		if page.Token = next; next == "" {
			break
		}
	}
	if want := []string{"ab03", "aa02", "aa01"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// Several owners record the same progress, as they do around a takeover.
func marksAndWatches(t *testing.T, s *Store) {
	const batches, each = 30, 50
	var writers sync.WaitGroup
	for range 3 {
		writers.Go(func() {
			for position := range int64(batches) {
				activity := &commonv1.Activity{Kind: &commonv1.Activity_Output{Output: []byte{byte(position), 0xff}}}
				_, err := s.Change(context.WithoutCancel(t.Context()), "aa02", records.Mark{Name: "op", Position: position + 1},
					func(tx task.Tx) { tx.Observe(slices.Repeat([]*commonv1.Activity{activity}, each)) })
				if err != nil {
					t.Error(err)
				}
			}
			if _, err := s.Change(t.Context(), "aa02", records.Once("end"), func(tx task.Tx) { tx.Finish(1, task.Ending{State: task.Completed}, time.Now()) }); err != nil {
				t.Error(err)
			}
		})
	}
	defer writers.Wait()

	var got, want []byte
	for position := range byte(batches) {
		want = append(want, slices.Repeat([]byte{position, 0xff}, each)...)
	}
	err := s.Watch(t.Context(), "aa02", 0, task.AtRest, func(events []*pb.TaskEvent, _ *pb.Task) error {
		for _, e := range events {
			got = append(got, e.GetActivity().GetOutput()...)
		}
		return nil
	})
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("the watch saw %d bytes (%v), want %d in order", len(got), err, len(want))
	}
}

func prompt(text string) func(task.Tx) error {
	return func(tx task.Tx) error { return tx.Prompt(text) }
}

func TestFilters(t *testing.T) {
	databases.Each(t, Migrations, func(t *testing.T, config database.Config) {
		s, now := New(databases.Open(t, config), wantsNone), time.Now()
		for id, spec := range map[string]*pb.TaskSpec{
			"a": {Labels: map[string]string{"team": "x", "ci": ""}, Deadline: timestamppb.New(now)},
			"b": {Labels: map[string]string{"team": "x"}, Retention: durationpb.New(time.Minute)},
			"c": {Labels: map[string]string{"team": "x' OR 'y"}, Retention: durationpb.New(time.Minute), Deadline: timestamppb.New(now.Add(time.Hour))},
		} {
			testenv.Must(s.Add(t.Context(), "", &pb.Task{Id: id, Spec: spec}, prompt("go")))(t)
		}
		testenv.Must(s.Change(t.Context(), "b", records.Mark{}, func(tx task.Tx) { tx.Finish(1, task.Ending{State: task.Completed}, now) }))(t)
		team := map[string]string{"team": "x"}
		for i, c := range []struct {
			filter records.Filter
			want   string
		}{
			{Matching(Present, nil, nil), "abc"}, {Matching(Present, team, nil), "ab"}, {Matching(Present, map[string]string{"team": "x", "ci": ""}, nil), "a"},
			{Matching(Present, team, []pb.TaskState{task.Completed, task.Failed}), "b"}, {Matching(Present, nil, []pb.TaskState{task.Launching}), "ac"},
			{Overdue(now), "a"}, {Expired(now), ""}, {Expired(now.Add(time.Hour)), "b"},
		} {
			var got []string
			for _, found := range testenv.Must(s.All(t.Context(), c.filter))(t) {
				got = append(got, found.GetId())
			}
			if slices.Sort(got); strings.Join(got, "") != c.want {
				t.Errorf("filter %d passes %q, want %q", i, got, c.want)
			}
		}
	})
}

// The reader stops after each batch, and goes on from its cursor, while several tasks are written to.
func TestTheFeedHasNoGapAndNoRepeat(t *testing.T) {
	databases.Each(t, Migrations, func(t *testing.T, config database.Config) {
		const tasks, notes = 4, 25
		s := New(databases.Open(t, config), wantsNone)
		var writers sync.WaitGroup
		defer writers.Wait()
		for n := range tasks {
			id := testenv.Must(s.Add(t.Context(), "", &pb.Task{Id: fmt.Sprint(n)}, func(task.Tx) error { return nil }))(t).GetId()
			writers.Go(func() {
				for range notes {
					if _, err := s.Change(t.Context(), id, records.Mark{}, func(tx task.Tx) { tx.Note("hello") }); err != nil {
						t.Error(err)
					}
				}
			})
		}
		seen := map[string]int64{}
		for cursor := int64(0); cursor < tasks*notes; {
			err := s.Feed(t.Context(), cursor, func(batch []records.Fed[*pb.TaskEvent], reached int64) error {
				for _, fed := range batch {
					if seen[fed.ID]++; fed.Event.GetSequence() != seen[fed.ID] {
						t.Errorf("task %s: got event %d, want %d", fed.ID, fed.Event.GetSequence(), seen[fed.ID])
					}
				}
				cursor = reached
				return io.EOF
			})
			if !errors.Is(err, io.EOF) {
				t.Fatal(err)
			}
		}
		if !maps.Equal(seen, map[string]int64{"0": notes, "1": notes, "2": notes, "3": notes}) {
			t.Errorf("saw %v", seen)
		}
		if err := s.Feed(t.Context(), tasks*notes+1, nil); !apierr.Is(err, apierr.InvalidArgument) {
			t.Errorf("a cursor from another database gave %v", err)
		}
	})
}

func wantsNone(string) bool { return false }
