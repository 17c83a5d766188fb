package npmruntime

import (
	"errors"
	"syscall"

	"github.com/recoup/recoup/internal/model/agents"
	"github.com/recoup/recoup/internal/model/apierr"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

type cause = commonv1.RuntimeCause

const (
	versionMissing  = commonv1.RuntimeCause_RUNTIME_CAUSE_VERSION_MISSING
	packageMissing  = commonv1.RuntimeCause_RUNTIME_CAUSE_PACKAGE_MISSING
	damagedTree     = commonv1.RuntimeCause_RUNTIME_CAUSE_DAMAGED_TREE
	corruptDownload = commonv1.RuntimeCause_RUNTIME_CAUSE_CORRUPT_DOWNLOAD
	network         = commonv1.RuntimeCause_RUNTIME_CAUSE_NETWORK
	registryAuth    = commonv1.RuntimeCause_RUNTIME_CAUSE_REGISTRY_AUTH
	policy          = commonv1.RuntimeCause_RUNTIME_CAUSE_POLICY
	engine          = commonv1.RuntimeCause_RUNTIME_CAUSE_ENGINE
	diskFull        = commonv1.RuntimeCause_RUNTIME_CAUSE_DISK_FULL
	cacheUnwritable = commonv1.RuntimeCause_RUNTIME_CAUSE_CACHE_UNWRITABLE
	installFailed   = commonv1.RuntimeCause_RUNTIME_CAUSE_INSTALL_FAILED
	agentCrash      = commonv1.RuntimeCause_RUNTIME_CAUSE_AGENT_CRASH
)

// failure is how one attempt ended.
type failure struct {
	cause cause
	// code and output are npm's, and crash is set if it was the program that failed.
	code   string
	output []byte
	crash  *Crash
	// install is the id of the installation that crashed.
	install string
	// scriptRemedy is set if the user's settings kept the package's install script from running.
	scriptRemedy string
}

func (f *failure) Error() string { return f.cause.String() }

func diskFailure(err error) *failure {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return &failure{cause: diskFull, output: []byte(err.Error())}
	}
	return &failure{cause: cacheUnwritable, output: []byte(err.Error())}
}

// verdicts say, for each cause, what a user is told about the package.
var verdicts = map[cause]struct {
	category commonv1.FailureCategory
	message  string
}{
	// npm prints the same for a version that is absent and a registry that is down.
	versionMissing:  {apierr.NPMResolution, "npm finds no such version of %s or of a dependency, also online; check the version, and that the registry answers"},
	packageMissing:  {apierr.NPMResolution, "the registry does not have %s or one of its dependencies; check the name, and npm's registry setting"},
	corruptDownload: {apierr.NPMResolution, "a download for %s is corrupt, also when fetched again; run `npm cache verify`, and check any proxy"},
	network:         {apierr.NPMResolution, "npm cannot reach the registry for %s; check the network, and npm's registry and proxy settings"},
	registryAuth:    {apierr.NPMResolution, "the registry wants a login for %s; run `npm login`, or renew the token in your .npmrc"},
	cacheUnwritable: {apierr.NPMResolution, "npm's cache cannot be written to, so %s cannot be installed; mend its owner, or set npm_config_cache"},
	installFailed:   {apierr.NPMResolution, "npm could not install %s; its output says why"},
	policy:          {apierr.RuntimePolicy, "npm's settings or the registry's rules forbid %s or a dependency; choose a version that they allow, or have the rule changed"},
	engine:          {apierr.RuntimePolicy, "%s does not take this Node.js or this platform; install a Node.js that it supports"},
	diskFull:        {apierr.DiskFull, "the disk is full, so %s cannot be installed; free some space and try again"},
	damagedTree:     {apierr.RuntimeStartup, "%s is incomplete or does not load, also when installed afresh; try another version, or a newer Node.js"},
	agentCrash:      {apierr.RuntimeStartup, "%s has no one program to run; install it yourself, and name the program with cmd:"},
}

// asFault turns a failure into the fault that callers get, and passes any other error on.
func asFault(err error, pkg agents.Package, attempts int32) error {
	f, failed := errors.AsType[*failure](err)
	switch {
	case apierr.Is(err, apierr.TreeInUse):
		f = &failure{cause: damagedTree, crash: &Crash{Err: apierr.Fault(apierr.RuntimeStartup, nil,
			"both copies of %s are damaged, and in use; stop the agents that run from them, and try again", pkg)}}
	case !failed:
		return err
	}
	err = apierr.Fault(verdicts[f.cause].category, f.output, verdicts[f.cause].message, pkg)
	if f.crash != nil {
		err = f.crash.Err
	} else if f.scriptRemedy != "" {
		err = apierr.Fault(apierr.RuntimePolicy, nil, "%s needs its install script, and npm's settings forbid that; %s", pkg, f.scriptRemedy)
	}
	return apierr.Amend(err, func(fault *commonv1.Fault) {
		fault.Runtime = &commonv1.RuntimeEvidence{PackageSpec: pkg.String(), Cause: f.cause, NpmCode: f.code, Attempts: attempts}
		if f.crash != nil && attempts > 1 {
			fault.Message += " (also when installed afresh)"
		}
		if f.crash != nil && f.scriptRemedy != "" {
			fault.Message += "; npm's settings forbid its install script, so if it needs that, " + f.scriptRemedy
		}
	})
}
