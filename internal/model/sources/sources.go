// Package sources checks and reads the contract's Source.
package sources

import (
	"cmp"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"unicode"

	"google.golang.org/protobuf/proto"

	"github.com/recoup/recoup/internal/base/paths"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/commands"
	pb "github.com/recoup/recoup/pkg/api/materializer/v1"
)

// Max is how many sources a task may have.
const Max = 32

const maxLength = 4 << 10

// Clean returns a source as it may be stored. If its URL had credentials, it also
// returns the variable in which a host keeps those.
func Clean(given *pb.Source) (s *pb.Source, secret string, err error) {
	s = proto.CloneOf(given)
	if s == nil || (s.GetRepository() == "") == (s.GetFolder() == "") {
		return nil, "", apierr.Invalid("a source is a repository or a folder; give one")
	}
	s.Id, s.Checkout, s.Carried, s.InheritedCommits, s.Pushed = "", nil, nil, nil, nil
	s.LandsOnBase = false
	if strings.ContainsFunc(s.GetRepository()+s.GetFolder(), unicode.IsControl) || len(s.GetRepository()+s.GetFolder()+s.GetBase()+s.GetBranch()+s.GetPullRequest()) > maxLength {
		return nil, "", apierr.Invalid("a source is over 4 KiB, or has a control character in its path or URL")
	}
	if IsURL(s.GetRepository()) {
		s.Repository, secret, err = cleanURL(s.GetRepository())
	} else if place := Place(s); !path.IsAbs(place) && !filepath.IsAbs(place) {
		err = apierr.Invalid("%q is neither an absolute path on the host nor a URL", place)
	}
	if s.GetPullRequest() != "" {
		pr, prErr := ParsePullRequest(s.GetPullRequest())
		s.PullRequest, err = pr.URL(), cmp.Or(err, prErr)
	}
	s.Branch = ShortBranch(s.GetBranch())
	s.Directory = path.Clean(s.GetDirectory())
	if s.GetDirectory() == "." {
		s.Directory = ""
	}
	return s, secret, cmp.Or(err, checkOptions(s))
}

func checkOptions(s *pb.Source) error {
	_, knownMode := pb.SourceMode_name[int32(s.GetMode())]
	switch {
	case !knownMode:
		return apierr.Invalid("there is no mode %d; choose worktree or local", s.GetMode())
	case IsLink(s) && IsURL(s.GetRepository()):
		return apierr.Invalid("%s is not on this machine, so it cannot be linked; use the mode worktree", s.GetRepository())
	case IsLink(s) && (s.GetBase() != "" && s.GetBase() != Head || s.GetBranch() != "" || s.GetPullRequest() != "" || s.GetSetup() != nil):
		return apierr.Invalid("%s is linked as it is, so it takes no base, branch, pull request or set-up; use the mode worktree for those", Place(s))
	case s.GetBase() != "" && !isRevision(s.GetBase()):
		return apierr.Invalid("%q is not a name for a branch, tag or commit", s.GetBase())
	case s.GetBranch() != "" && !IsBranchName(s.GetBranch()):
		return apierr.Invalid("%q is not a name that git takes for a branch", s.GetBranch())
	case s.GetBranchTemplate() != "" && !isBranchTemplate(s.GetBranchTemplate()):
		return apierr.Invalid("the branch setting %.200q gives no name that git takes; write one such as me/{title}, with {title} and {id} as its only blanks", s.GetBranchTemplate())
	case s.GetDirectory() != "" && !isFolderOfSource(s.GetDirectory()):
		return apierr.Invalid("%.200q is no folder to work in; give a path from the top of the source, that stays inside it and out of .git", s.GetDirectory())
	case s.GetSetup() != nil:
		return commands.Check("set-up command", s.GetSetup())
	}
	return nil
}

func isFolderOfSource(dir string) bool {
	return filepath.IsLocal(dir) && !paths.InGit(dir) && len(dir) <= maxLength && !strings.ContainsFunc(dir, unicode.IsControl)
}

// Head is the base that means whatever a repository has checked out.
const Head = "HEAD"

// What git-check-ref-format(1) forbids, and a first character that git would read as an option or a force.
var (
	badRef   = regexp.MustCompile(`[[:cntrl:] ~^:?*\[\\]|\.\.|@\{|//|(^|/)\.|\.lock(/|$)|^[-+/]|[./]$|^@?$`)
	ancestry = regexp.MustCompile(`([~^]\d*)+$`)
)

// IsBranchName reports whether git takes a name for a branch.
func IsBranchName(name string) bool { return name != Head && !badRef.MatchString(name) }

// BranchFor fills in the template for the name of a task's branch. The empty one gives Recoup's own.
func BranchFor(template, title, id string) string {
	return strings.NewReplacer("{title}", title, "{id}", id).Replace(cmp.Or(template, "recoup/{title}-{id}"))
}

func isBranchTemplate(template string) bool {
	name := BranchFor(template, "title", "id")
	return len(name) <= 200 && IsBranchName(name) && !strings.ContainsAny(name, "{}")
}

var fullCommit = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)

// IsCommit reports whether text is a commit's whole id.
func IsCommit(text string) bool { return fullCommit.MatchString(text) }

func isRevision(name string) bool { return !badRef.MatchString(ancestry.ReplaceAllString(name, "")) }

// ShortBranch trims one of the prefixes with which people and tools write a branch.
func ShortBranch(name string) string {
	for _, prefix := range []string{"refs/heads/", "refs/remotes/origin/", "origin/"} {
		if short, ok := strings.CutPrefix(name, prefix); ok {
			return short
		}
	}
	return name
}

// Place returns where a source comes from.
func Place(s *pb.Source) string { return cmp.Or(s.GetRepository(), s.GetFolder()) }

// IsLink reports whether a source is the user's own files, and not a worktree.
func IsLink(s *pb.Source) bool {
	return s.GetFolder() != "" || s.GetMode() == pb.SourceMode_SOURCE_MODE_LOCAL
}

// RealPath returns where the files of a source that is on disk are.
func RealPath(s *pb.Source) string {
	return cmp.Or(s.GetCheckout().GetTarget(), s.GetCheckout().GetPath())
}

// WorkDir returns the directory of a source that is on disk in which work is done.
func WorkDir(s *pb.Source) string {
	if s.GetDirectory() == "" {
		return RealPath(s)
	}
	return RealPath(s) + "/" + s.GetDirectory()
}

// Name returns a source's name in its task's root, or "" before it is on disk.
func Name(s *pb.Source) string {
	p := s.GetCheckout().GetPath()
	return p[strings.LastIndexAny(p, `/\`)+1:]
}

// RootMarker is the file in a task's root that says whose that is.
const RootMarker = ".recoup-task.json"

// SetBase records that a checkout's work now stands on a base. The task's own branch on a remote is no base.
func SetBase(k *pb.Checkout, base *pb.Base) {
	if base.GetIsOwnBranch() {
		return
	}
	k.BaseBranch, k.BaseRef = base.GetBranch(), base.GetRef()
	k.BaseCommit, k.MergeBase = base.GetCommit(), base.GetCommit()
}
