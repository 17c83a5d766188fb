package patch

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/model/commands"
	"github.com/recoup/recoup/internal/testenv"
	"github.com/recoup/recoup/services/executor/internal/repoint"
)

func TestPnpmWorkspaceUsesTheCopy(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "pnpm")
	const offline = `export CI=1 npm_config_offline=true npm_config_update_notifier=false
		`
	dir := testenv.Repo(t, offline+`mkdir -p packages/lib packages/app; echo node_modules >.gitignore
		printf 'packages: ["packages/*"]\nstoreDir: %s\nverifyDepsBeforeRun: error\n' "$(dirname $PWD)/store" >pnpm-workspace.yaml
		echo '{"private": true}' >package.json
		echo '{"name": "lib", "version": "1.0.0", "bin": {"say": "say.js"}}' >packages/lib/package.json
		echo 'module.exports = "live"' >packages/lib/index.js
		printf '#!/usr/bin/env node\nconsole.log(require("./"), process.env.NODE_PATH)\n' >packages/lib/say.js
		echo '{"name": "app", "dependencies": {"lib": "workspace:*"}, "scripts": {"test": "say"}}' >packages/app/package.json
		pnpm install --no-frozen-lockfile`)
	f := start(t)
	scratch := f.scratch(dir)
	out := testenv.Sh(t, scratch, offline+`echo 'module.exports = "copy"' >packages/lib/index.js; pnpm --silent --filter app test`)
	if !strings.HasPrefix(out, "copy "+scratch) || strings.Contains(out, dir) {
		t.Errorf("the script printed %q, want the copy's code and paths", out)
	}
	wantEqual(t, "files that name the live tree", testenv.Sh(t, scratch, "grep -rlF --exclude-dir=.git '"+dir+"' . || :"), "")
	wantEqual(t, "changes", summary(f.capture()), "modified packages/lib/index.js")
}

// python returns an interpreter that can make an editable install with no network.
func python(t *testing.T) string {
	for _, program := range []string{"/usr/bin/python3", "python3"} {
		if exec.Command(program, "-c", "import ensurepip, setuptools, wheel").Run() == nil {
			return program
		}
	}
	testenv.Missing(t, "python3 with venv, setuptools and wheel")
	return ""
}

func TestEditablePythonInstallUsesTheCopy(t *testing.T) {
	t.Parallel()
	// Setuptools writes a .pth file for the first layout, and a finder for the second.
	for name, pkg := range map[string]string{"src layout": "src/demo", "flat layout": "demo"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := plainDir(t, `mkdir -p `+pkg+`; echo 'def main(): print("live")' >`+pkg+`/__init__.py
				printf '[build-system]\nrequires = []\nbuild-backend = "setuptools.build_meta"\n' >pyproject.toml
				printf '[project]\nname = "demo"\nversion = "1"\nscripts = {demo = "demo:main"}\n' >>pyproject.toml
				`+python(t)+` -m venv --system-site-packages .venv
				.venv/bin/python -m pip install -q --no-index --no-build-isolation --no-cache-dir --disable-pip-version-check -e .
				.venv/bin/demo`)
			f := start(t)
			scratch := f.scratch(dir)
			out := testenv.Sh(t, scratch, `echo 'def main(): print("the copy")' >`+pkg+`/__init__.py
				. .venv/bin/activate; cd /; demo; python -c 'import demo, sys; demo.main(); print(sys.prefix)'`)
			wantEqual(t, "output", out, "the copy\nthe copy\n"+scratch+"/.venv")
			wantEqual(t, "changes", summary(f.capture()), "modified "+pkg+"/__init__.py")

			// Poetry and conda keep the environment outside the tree.
			outside := filepath.Join(testenv.Dir(t), "venv")
			check(t, os.Rename(filepath.Join(dir, ".venv"), outside))
			env := repoint.Move{From: dir, To: scratch}.Env(environ.Env{"PATH=" + outside + "/bin"})
			out = testenv.Sh(t, "/", commands.Join(slices.Concat([]string{"env"}, env, []string{"python", "-c", "import demo; demo.main()"})...))
			wantEqual(t, "output with the environment outside", out, "the copy")
		})
	}
}

func TestRepointedFileIsPointedBack(t *testing.T) {
	f := start(t)
	dir := plainDir(t, `mkdir -p env/bin; touch env/pyvenv.cfg; echo "#!$PWD/env/bin/python" >env/bin/tool`)
	check(t, f.apply(f.fix(dir, `grep -qF "$PWD" env/bin/tool; echo fixed >>env/bin/tool`)))
	wantEqual(t, "the script", testenv.Sh(t, dir, "cat env/bin/tool"), "#!"+dir+"/env/bin/python\nfixed")
}
