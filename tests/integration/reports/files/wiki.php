<?php
// A wiki on MariaDB. From the command line, `install` makes its table and `migrate` updates it.
$has_drafts = version_compare(trim(file_get_contents(__DIR__ . '/VERSION')), '1.5', '>=');
$db = new PDO(
    'mysql:host=' . getenv('DB_HOST') . ';dbname=' . getenv('DB_NAME'),
    getenv('DB_USER'),
    getenv('DB_PASSWORD'),
    [PDO::ATTR_TIMEOUT => 3]
);
if (PHP_SAPI === 'cli') {
    $db->exec('CREATE TABLE IF NOT EXISTS pages (title VARCHAR(80) PRIMARY KEY)');
    $db->exec("INSERT IGNORE INTO pages (title) VALUES ('Home')");
    if ($argv[1] === 'migrate' && $has_drafts) {
        $db->exec('ALTER TABLE pages ADD COLUMN IF NOT EXISTS is_draft BOOL DEFAULT 0');
    }
    exit;
}
if (getenv('WIKI_THEME') === 'classic') {
    // An old theme, from before PHP 8.
    echo trim($_GET['banner']);
}
echo '<h1>Wiki</h1>';
foreach ($db->query('SELECT title FROM pages' . ($has_drafts ? ' WHERE NOT is_draft' : '')) as $page) {
    echo '<p>', $page['title'];
}
