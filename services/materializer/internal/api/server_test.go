package api

import (
	"strings"
	"testing"

	"github.com/recoup/recoup/internal/model/apierr"
	pb "github.com/recoup/recoup/pkg/api/materializer/v1"
)

func TestCheckRefusesWhatMustNotReachGit(t *testing.T) {
	commit := &pb.Checkout{BaseCommit: strings.Repeat("a", 40)}
	for name, test := range map[string]struct {
		source *pb.Source
		valid  bool
	}{
		"a new source":         {&pb.Source{}, true},
		"a launched one":       {&pb.Source{Checkout: commit}, true},
		"a carried one":        {&pb.Source{Carried: &pb.Carried{Checkout: commit, RemoteUrl: "https://git.test/app"}}, true},
		"an option as a base":  {&pb.Source{Base: "--all"}, false},
		"an option as a tip":   {&pb.Source{Checkout: &pb.Checkout{BranchTip: "--all"}}, false},
		"a short commit":       {&pb.Source{Checkout: &pb.Checkout{BaseCommit: "abc1234"}}, false},
		"carried, no commit":   {&pb.Source{Carried: &pb.Carried{}}, false},
		"carried, with a path": {&pb.Source{Carried: &pb.Carried{Checkout: commit, RemoteUrl: "/home/me/app"}}, false},
	} {
		test.source.Repository = t.TempDir()
		if err := check(test.source); test.valid && err != nil || !test.valid && !apierr.Is(err, apierr.InvalidArgument) {
			t.Errorf("%s gave %v", name, err)
		}
	}
}
