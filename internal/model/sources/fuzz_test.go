package sources_test

import (
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"

	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/sources"
	pb "github.com/recoup/recoup/pkg/api/materializer/v1"
)

func FuzzClean(f *testing.F) {
	f.Add("/src/my shop", "v1.2~3", "origin/fix", "")
	f.Add("https://me:hunter2@example.com/a/b.git", "origin/main", "", "https://github.com/a/b/pull/12/files")
	f.Add("git@example.com:a/b.git", "HEAD", "refs/heads/é", "github.com/a/b/pull/1")
	f.Add("ssh://git@[::1]:22/a", "-x", "", "")
	f.Add("file:///src/a", "", "a..b", "")
	f.Add("ext::sh", "", "", "")
	f.Fuzz(func(t *testing.T, repository, base, branch, pr string) {
		if !utf8.ValidString(strings.Join([]string{repository, base, branch, pr}, " ")) {
			t.Skip("the API carries no such string")
		}
		s, secret, err := sources.Clean(&pb.Source{Repository: repository, Base: base, Branch: branch, PullRequest: pr})
		if err != nil {
			if !apierr.Is(err, apierr.InvalidArgument) {
				t.Fatalf("it is refused with %v", err)
			}
			return
		}
		if _, err := proto.Marshal(s); err != nil {
			t.Fatalf("%v cannot be sent or stored: %v", s, err)
		}
		for _, argument := range []string{s.GetRepository(), s.GetBase(), s.GetBranch()} {
			if strings.HasPrefix(argument, "-") {
				t.Fatalf("git would read %q as an option", argument)
			}
		}
		if _, address, _ := strings.Cut(s.GetRepository(), ":"); !filepath.IsAbs(s.GetRepository()) && strings.HasPrefix(address, ":") {
			t.Fatalf("%q names a helper program", s.GetRepository())
		}
		if u, err := url.Parse(s.GetRepository()); err == nil && u.User != nil && sources.IsURL(s.GetRepository()) {
			if _, hasPassword := u.User.Password(); hasPassword || u.Scheme != "ssh" {
				t.Fatalf("%q would be stored with its credentials", s.GetRepository())
			}
		}
		if s.GetRepository() != repository && secret != sources.SecretVariable(s.GetRepository())+"="+repository {
			t.Fatalf("%q became %q, and the host is given %q", repository, s.GetRepository(), secret)
		}
		// The materializer checks the result again. A branch loses one prefix each time, as it should.
		s.Branch = ""
		if again, secret, err := sources.Clean(s); err != nil || secret != "" || !proto.Equal(again, s) {
			t.Fatalf("%v is cleaned again to %v, %q, %v", s, again, secret, err)
		}
	})
}

func FuzzBranchNamesAreGits(f *testing.F) {
	for _, name := range []string{"main", "fix/é-1", "a.lock/b", "a..b", "a@{1}", "@", "a/.b", "a b", "a//b", "a.", "-a", "+a", "HEAD"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		want := exec.Command("git", "check-ref-format", "refs/heads/"+name).Run() == nil
		// These are refs, but git's commands read them as something else.
		want = want && name != "HEAD" && name != "@" && strings.IndexAny(name, "-+") != 0
		if got := sources.IsBranchName(name); got != want {
			t.Fatalf("IsBranchName(%q) = %v", name, got)
		}
	})
}
