PRAGMA user_version = 2;
BEGIN TRANSACTION;
CREATE TABLE activity (  number INTEGER PRIMARY KEY, revision INTEGER NOT NULL UNIQUE, id TEXT NOT NULL UNIQUE,  key_digest TEXT NOT NULL, key TEXT, app TEXT, outcome TEXT, is_poll INTEGER NOT NULL,  size INTEGER NOT NULL, item JSON NOT NULL);
INSERT INTO "activity" VALUES(1798600675195801,1798600675602530,'42cc93d81f14','9c5fed9042b6450c5e20ab1a1c4b8482b6420fb9bee90aaa0eb518f3a77b2b23','env-write','web','ok',0,486,'{"key":"env-write","peer":"127.0.0.1","via":"rest","app":"web","tool":"sandbox_exec_command","command":"cd /data; echo port=2 >app.conf; rm link; mkdir new","reason":"golden","outcome":"ok","job_id":"3ef9656acec26c5c17fa","exit_code":0,"duration_ms":408.333,"change":"1d609068bf694b70"}');
INSERT INTO "activity" VALUES(1798600675710873,1798600675710873,'8b6c21ef609b','5bd95420c7dbc78d0f8cc58c75a1f5c87fe90f1f589be7df7fc3ae7c71eb69b1','agent','web','ok',0,469,'{"key":"agent","peer":"127.0.0.1","via":"rest","app":"web","tool":"sandbox_exec_command","command":"echo approved","approval":"8b6c21ef609b","outcome":"ok","decided_by":"env-admin","job_id":"3ef9018b0f93fbee65f2","exit_code":0,"duration_ms":3.299,"output":"approved\n"}');
INSERT INTO "activity" VALUES(1798600675710940,1798600675710940,'d617a6f25bad','c56c217cc083517cdc1a73b7e4a861284752abe7c619cfbc518b2c17b258eefd','env-admin','web','ok',0,338,'{"key":"env-admin","peer":"127.0.0.1","via":"rest","app":"web","tool":"approve","approval":"8b6c21ef609b","reason":"go on","outcome":"ok"}');
INSERT INTO "activity" VALUES(1798600675710952,1798600675710952,'177061f4c00b','5bd95420c7dbc78d0f8cc58c75a1f5c87fe90f1f589be7df7fc3ae7c71eb69b1','agent',NULL,'ok',0,351,'{"key":"agent","peer":"127.0.0.1","via":"rest","tool":"sandbox_approval","approval_id":"8b6c21ef609b","outcome":"ok","exit_code":0,"duration_ms":4.843}');
INSERT INTO "activity" VALUES(1798600675710964,1798600675710964,'03ea4c982807','5bd95420c7dbc78d0f8cc58c75a1f5c87fe90f1f589be7df7fc3ae7c71eb69b1','agent','web','denied',0,403,'{"key":"agent","peer":"127.0.0.1","via":"rest","app":"web","tool":"sandbox_exec_command","command":"echo denied","approval":"03ea4c982807","outcome":"denied","decided_by":"env-admin","error":"not today"}');
INSERT INTO "activity" VALUES(1798600675711005,1798600675711005,'cb9156cf4c67','c56c217cc083517cdc1a73b7e4a861284752abe7c619cfbc518b2c17b258eefd','env-admin','web','ok',0,339,'{"key":"env-admin","peer":"127.0.0.1","via":"rest","app":"web","tool":"deny","approval":"03ea4c982807","reason":"not today","outcome":"ok"}');
INSERT INTO "activity" VALUES(1798600675711015,1798600675751478,'2a6836613691','9c5fed9042b6450c5e20ab1a1c4b8482b6420fb9bee90aaa0eb518f3a77b2b23','env-write','web','ok',0,995,'{"key":"env-write","peer":"127.0.0.1","via":"stream","app":"web","tool":"stream","command":"exec \"$(command -v bash || echo sh)\"","outcome":"ok","terminal":true,"job_id":"3ef9dad20724df247348","exit_code":0,"duration_ms":47.209,"output":"\r\n\r\nBusyBox v1.35.0 (Debian 1:1.35.0-4+deb12u1+b1) built-in shell (ash)\r\nEnter ''help'' for a list of built-in commands.\r\n\r\n/sandbox # \u001b[6necho recorded$((1 + 1)); exit\r\nrecorded2\r\n"}');
CREATE TABLE approvals (  id TEXT PRIMARY KEY, state TEXT NOT NULL, time INTEGER NOT NULL, expires INTEGER NOT NULL,  key_digest TEXT NOT NULL, app TEXT NOT NULL, app_id TEXT NOT NULL,  is_stream INTEGER NOT NULL, size INTEGER NOT NULL,  decided_by TEXT, message TEXT, grant_ends INTEGER NOT NULL DEFAULT 0,  summary JSON NOT NULL, outcome JSON, request JSON);
INSERT INTO "approvals" VALUES('8b6c21ef609b','approved',1798600675607091896,1798601575607092046,'5bd95420c7dbc78d0f8cc58c75a1f5c87fe90f1f589be7df7fc3ae7c71eb69b1','web','591d9d14ef2ecac5b9cb6e2ae256024342ea0263b6e27ea038400d81aa0eea56',0,229,'env-admin','go on',0,'{"key":"agent","peer":"127.0.0.1","via":"rest","tool":"sandbox_exec_command","details":{"command":"echo approved","approval":"8b6c21ef609b"}}','{"result":{"job_id":"3ef9018b0f93fbee65f2","running":false,"exit_code":0,"signal":null,"timed_out":false,"oom_killed":false,"duration_ms":2,"stdout":"approved\n","stdout_offset":9,"stderr":"","stderr_offset":0,"truncated":false}}',NULL);
INSERT INTO "approvals" VALUES('03ea4c982807','denied',1798600675627880011,1798601575627880091,'5bd95420c7dbc78d0f8cc58c75a1f5c87fe90f1f589be7df7fc3ae7c71eb69b1','web','591d9d14ef2ecac5b9cb6e2ae256024342ea0263b6e27ea038400d81aa0eea56',0,0,'env-admin','not today',0,'{"key":"agent","peer":"127.0.0.1","via":"rest","tool":"sandbox_exec_command","details":{"command":"echo denied","approval":"03ea4c982807"}}',NULL,NULL);
CREATE TABLE casts (  call INTEGER NOT NULL REFERENCES activity ON DELETE CASCADE, lines TEXT NOT NULL);
INSERT INTO "casts" VALUES(1798600675711015,'{"version":2,"width":100,"height":30,"timestamp":1798600675}
');
INSERT INTO "casts" VALUES(1798600675711015,'[0.003,"r","100x30"]
[0.018,"o","\r\n\r\nBusyBox v1.35.0 (Debian 1:1.35.0-4+deb12u1+b1) built-in shell (ash)\r\nEnter ''help'' for a list of built-in commands.\r\n\r\n/sandbox # \u001b[6n"]
[0.022,"o","e"]
[0.023,"o","cho "]
[0.024,"o","recorded$((1 + 1)); exit\r\n"]
[0.046,"o","recorded2\r\n"]
');
CREATE TABLE changes (  number INTEGER PRIMARY KEY AUTOINCREMENT,  lineage TEXT NOT NULL, id TEXT NOT NULL, app_id TEXT NOT NULL,  time INTEGER NOT NULL, size INTEGER NOT NULL,  is_collected INTEGER NOT NULL DEFAULT 0, is_undone INTEGER NOT NULL DEFAULT 0,  why_not TEXT, label JSON, summary JSON, manifest BLOB,  UNIQUE (lineage, id));
INSERT INTO "changes" VALUES(1,'web','1d609068bf694b70','591d9d14ef2ecac5b9cb6e2ae256024342ea0263b6e27ea038400d81aa0eea56',1798600675493220000,3314,1,0,NULL,'{"key":"env-write","tool":"sandbox_exec_command","command":"cd /data; echo port=2 >app.conf; rm link; mkdir new","reason":"golden"}','{"paths":["/data/app.conf","/data/link","/data/new"],"access":[{"path":"/data/new","states":{"after":{"uid":0,"gid":0,"mode":493},"folder":{"uid":0,"gid":0,"mode":0}}}],"files":3,"mounts":[{"path":"/data","source":"/SOURCE"}],"needs_operate":false}',X'0B080000000000000000000000790800000064055B5AD163060004DE000000400E0000002F646174612F6170702E636F6E6641010000002F0E4E0000004708000000A4810000000000001508000000000000000000000016080000000000000000000000440800000007000000000000002D08000000C7C1887CB9B4A6F7430800000000000000000000000F4E0000004708000000A4810000000000001508000000000000000000000016080000000000000000000000440800000007000000000000002D08000000C729ABD0BCC9224243080000000F0000000000000015080000000000000000000000160800000000000000000000004D000000000482000000400A0000002F646174612F6C696E6B41010000002F0E4E0000004708000000FFA10000000000001508000000000000000000000016080000000000000000000000440800000008000000000000002D0800000021B4C1F7FA70EE02430800000007000000000000001508000000000000000000000016080000000000000000000000046700000040090000002F646174612F6E657741010000002F0F340000004708000000ED410000000000001508000000000000000000000016080000000000000000000000440800000000100000000000001508000000000000000000000016080000000000000000000000');
CREATE TABLE chunks (hash TEXT PRIMARY KEY, data BLOB NOT NULL);
INSERT INTO "chunks" VALUES('1d59d7dc5bca04823bcaff04ea3b53f55be3c135343f903782d5d1eebdd64d0b',X'706F72743D310A');
INSERT INTO "chunks" VALUES('3a476fd988ea9ba14c23f19814c3858eca6737ab728ffead147847e4ce739c88',X'6170702E636F6E66');
INSERT INTO "chunks" VALUES('ecf27b7eee2865b9c49bbdc9254ae2ab20040d57e2cc83aaad614a3fdf6c35b9',X'706F72743D320A');
CREATE TABLE pieces (  change INTEGER NOT NULL REFERENCES changes ON DELETE CASCADE,  position INTEGER NOT NULL, hash TEXT NOT NULL,  PRIMARY KEY (change, position)) WITHOUT ROWID;
INSERT INTO "pieces" VALUES(1,0,'1d59d7dc5bca04823bcaff04ea3b53f55be3c135343f903782d5d1eebdd64d0b');
INSERT INTO "pieces" VALUES(1,7,'3a476fd988ea9ba14c23f19814c3858eca6737ab728ffead147847e4ce739c88');
INSERT INTO "pieces" VALUES(1,15,'ecf27b7eee2865b9c49bbdc9254ae2ab20040d57e2cc83aaad614a3fdf6c35b9');
CREATE INDEX changes_by_time ON changes (time, size);
CREATE INDEX changes_by_lineage ON changes (lineage, time);
CREATE INDEX pieces_by_hash ON pieces (hash);
CREATE VIEW copies AS SELECT change, position, hash, data FROM pieces JOIN chunks USING (hash);
CREATE TRIGGER add_piece INSTEAD OF INSERT ON copies BEGIN  INSERT OR IGNORE INTO chunks VALUES (new.hash, new.data);  INSERT OR IGNORE INTO pieces VALUES (new.change, new.position, new.hash);END;
CREATE TRIGGER drop_unused_chunk AFTER DELETE ON pieces BEGIN  DELETE FROM chunks WHERE hash = old.hash    AND NOT EXISTS (SELECT 1 FROM pieces WHERE hash = old.hash);END;
CREATE INDEX activity_by_key ON activity (key_digest, number, size);
CREATE INDEX activity_under_way ON activity (number) WHERE outcome = 'started';
CREATE INDEX casts_by_call ON casts (call);
CREATE INDEX approvals_by_state ON approvals (state, time);
CREATE INDEX approvals_by_key ON approvals (key_digest, grant_ends);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('changes',1);
COMMIT;
