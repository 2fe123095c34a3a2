"""A real WordPress of the tests' own: Debian's, on MariaDB, behind PHP's built-in server."""

import getpass
import json
import shutil
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
from serving.postgres import free_port

PACKAGE = Path("/usr/share/wordpress")
LANGUAGES = PACKAGE / "wp-content/languages"
MARIADB = Path("/usr/sbin/mariadbd")
ADMIN, PASSWORD = "desk", "only-for-tests"

CONFIG = """<?php
define('DB_NAME', 'wordpress');
define('DB_USER', 'root');
define('DB_PASSWORD', '');
define('DB_HOST', 'localhost:{socket}');
define('DB_CHARSET', 'utf8mb4');
define('WP_HOME', '{url}');
define('WP_SITEURL', '{url}');
define('WP_LANG_DIR', '{languages}');
define('WP_HTTP_BLOCK_EXTERNAL', true);
define('DISABLE_WP_CRON', true);
define('AUTOMATIC_UPDATER_DISABLED', true);
$table_prefix = 'wp_';
function wp_mail() {{ return true; }}
require_once ABSPATH . 'wp-settings.php';
"""
INSTALL = """
require ABSPATH . 'wp-admin/includes/upgrade.php';
add_filter('pre_http_request', fn() => new WP_Error('closed'));  // it would try its own address
wp_install('Quay Post', $admin, 'desk@quay-post.example', true, '', $password);
"""
RESET = """
foreach (['posts', 'postmeta', 'term_relationships'] as $table)
    $wpdb->query("DELETE FROM {$wpdb->$table}");
foreach (['terms', 'term_taxonomy'] as $table)
    $wpdb->query("DELETE FROM {$wpdb->$table} WHERE term_id > 1");
wp_update_term(1, 'category', ['name' => 'Uncategorized', 'slug' => 'uncategorized']);
update_option('timezone_string', 'America/Chicago');
$wp_rewrite->set_permalink_structure('/%year%/%monthnum%/%postname%/');
flush_rewrite_rules(false);
"""


def is_installed():
    return PACKAGE.exists() and MARIADB.exists() and shutil.which("php")


class WordPress:
    def __init__(self, folder):
        self.folder, self.url = folder, f"http://127.0.0.1:{free_port()}"
        self.plugins = folder / "wp-content/mu-plugins"  # WordPress runs every file there

    @classmethod
    @contextmanager
    def started(cls):
        with ExitStack() as stack:
            # Not under tmp_path: the path of a socket must be short.
            home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="citydesk-wp-")))
            site, socket = cls(home / "site"), home / "socket"
            options = ["--no-defaults", f"--datadir={home}/data", f"--user={getpass.getuser()}"]
            options += ["--innodb-log-file-size=8M", "--innodb-flush-log-at-trx-commit=0"]
            _run("mariadb-install-db", *options, "--auth-root-authentication-method=normal")
            stack.enter_context(
                _server(MARIADB, *options, "--skip-networking", f"--socket={socket}")
            )
            _wait_for(socket.exists)
            _run(
                "mariadb", "--no-defaults", "-S", socket, "-uroot", "-e", "CREATE SCHEMA wordpress"
            )

            unused = shutil.ignore_patterns("languages", "akismet")
            shutil.copytree(PACKAGE, site.folder, ignore=unused)
            config = CONFIG.format(socket=socket, url=site.url, languages=LANGUAGES)
            (site.folder / "wp-config.php").write_text(config)
            site.php(INSTALL, installing=True, admin=ADMIN, password=PASSWORD)
            address = site.url.removeprefix("http://")
            stack.enter_context(_server("php", "-S", address, "-t", site.folder))
            _wait_for(site._answers)
            yield site

    def php(self, code, installing=False, **variables):
        """Run code inside WordPress, with these variables. Gives what it returns."""
        script = f"""
            $_SERVER['HTTP_HOST'] = '{self.url.removeprefix("http://")}';
            define('WP_INSTALLING', {json.dumps(installing)});
            require '{self.folder}/wp-load.php';
            echo json_encode((function ($variables) {{
                global $wpdb, $wp_rewrite;
                extract($variables);
                {code}
            }})(json_decode($argv[1], true)));
        """
        return json.loads(_run("php", "-r", script, json.dumps(variables)))

    def reset(self):
        shutil.rmtree(self.plugins, ignore_errors=True)
        self.php(RESET)

    def plugin(self, name, code):
        """Add a plugin, or with no code remove it."""
        self.plugins.mkdir(exist_ok=True)
        file = self.plugins / f"{name}.php"
        file.write_text(f"<?php {code}") if code else file.unlink()

    def publish(self, title, **fields):
        """Gives the post's id. The fields are those of wp_insert_post."""
        post = {"post_title": title, "post_content": "Text.", "post_status": "publish"} | fields
        return str(self.php("return wp_insert_post($post);", post=post))

    def update(self, post, **fields):
        self.php("wp_update_post($fields);", fields={"ID": int(post)} | fields)

    def call(self, function, *arguments):
        return self.php("return $function(...$arguments);", function=function, arguments=arguments)

    def _answers(self):
        try:
            return httpx.get(f"{self.url}/readme.html", trust_env=False).is_success
        except httpx.TransportError:
            return False


def _run(*command):
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@contextmanager
def _server(*command):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.kill()


def _wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "the server did not start"
        time.sleep(0.05)
