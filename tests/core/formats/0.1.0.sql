CREATE TABLE schemas (name TEXT PRIMARY KEY, version INTEGER);
INSERT INTO schemas VALUES('core',0);
INSERT INTO schemas VALUES('browser',0);
INSERT INTO schemas VALUES('calendar',0);
INSERT INTO schemas VALUES('feeds',0);
INSERT INTO schemas VALUES('lists',0);
INSERT INTO schemas VALUES('mail',0);
INSERT INTO schemas VALUES('memory',0);
INSERT INTO schemas VALUES('people',0);
INSERT INTO schemas VALUES('scheduler',0);
INSERT INTO schemas VALUES('skills',0);
CREATE TABLE preferences ( name VARCHAR NOT NULL, value JSON NOT NULL, PRIMARY KEY (name) );
INSERT INTO preferences VALUES('scheduler.zone','"UTC"');
INSERT INTO preferences VALUES('scheduler.nudged','{"day": "2027-01-02", "keys": []}');
INSERT INTO preferences VALUES('salt','"fc4b017a33ce7269eb23e5a727aefd93"');
INSERT INTO preferences VALUES('memory:session',2);
INSERT INTO preferences VALUES('memory:indexed','{"item": 7, "call": 2, "latest": {"telegram:4242": [2097157, 1798880400.6477845]}}');
INSERT INTO preferences VALUES('memory:learnt','{"item": 6, "tries": 0, "after": 0}');
CREATE TABLE inbox ( id INTEGER NOT NULL, "key" VARCHAR NOT NULL, conversation VARCHAR NOT NULL, message_id INTEGER, digest VARCHAR NOT NULL, payload JSON, turn_id INTEGER, attempts INTEGER NOT NULL, handled BOOLEAN NOT NULL, at DOUBLE NOT NULL, PRIMARY KEY (id), UNIQUE ("key") );
INSERT INTO inbox VALUES(1,'123456:1000:1','telegram:4242',1,'ab8a357d06f1aaa6',NULL,1,0,1,1.79888040047147274016e+09);
INSERT INTO inbox VALUES(2,'123456:1001:3','telegram:4242',3,'a52d7e0b801da6f5',NULL,2,0,1,1.79888040059227228163e+09);
INSERT INTO inbox VALUES(3,'123456:1002:6','telegram:4242',6,'a52d7e0b801da6f5',NULL,3,0,1,1.79888040064512729648e+09);
INSERT INTO inbox VALUES(4,'123456:1003:9','telegram:4242',9,'a52d7e0b801da6f5',NULL,4,0,1,1.79888040069763803486e+09);
INSERT INTO inbox VALUES(5,'123456:1004:12','telegram:4242',12,'a52d7e0b801da6f5',NULL,5,0,1,1.79888040074303460127e+09);
INSERT INTO inbox VALUES(6,'123456:1005:15','telegram:4242',15,'a52d7e0b801da6f5',NULL,6,0,1,1.79888040078761649127e+09);
INSERT INTO inbox VALUES(7,'123456:1006:18','telegram:4242',18,'a52d7e0b801da6f5',NULL,7,0,1,1.79888040086441588398e+09);
CREATE TABLE conversations ( name VARCHAR NOT NULL, starts_at INTEGER NOT NULL, cooled_before INTEGER NOT NULL, summary VARCHAR NOT NULL, PRIMARY KEY (name) );
INSERT INTO conversations VALUES('telegram:4242',0,1,'');
CREATE TABLE turns ( id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, conversation VARCHAR NOT NULL, origin VARCHAR(6) NOT NULL, state VARCHAR(9) NOT NULL, title VARCHAR NOT NULL, route VARCHAR NOT NULL, source VARCHAR NOT NULL, grants JSON NOT NULL, background BOOLEAN NOT NULL, late BOOLEAN NOT NULL, attempts INTEGER NOT NULL, held_for VARCHAR NOT NULL, retry_at DOUBLE, asked_at DOUBLE NOT NULL, active_at DOUBLE NOT NULL );
INSERT INTO turns VALUES(1,'telegram:4242','OWNER','DONE','My code word is plum','agent','telegram:4242/1','[]',0,0,0,'',NULL,1.79888040047632169721e+09,1.79888040057692766187e+09);
INSERT INTO turns VALUES(2,'telegram:4242','OWNER','DONE','Please do it','agent','telegram:4242/3','[]',0,0,0,'',NULL,1.79888040059358859067e+09,1.79888040063665795333e+09);
INSERT INTO turns VALUES(3,'telegram:4242','OWNER','DONE','Please do it','agent','telegram:4242/6','[]',0,0,0,'',NULL,1.79888040064643383022e+09,1.79888040068902277943e+09);
INSERT INTO turns VALUES(4,'telegram:4242','OWNER','DONE','Please do it','agent','telegram:4242/9','[]',0,0,0,'',NULL,1.79888040069882607454e+09,1.7988804007353329658e+09);
INSERT INTO turns VALUES(5,'telegram:4242','OWNER','DONE','Please do it','agent','telegram:4242/12','[]',0,0,0,'',NULL,1.79888040074444270134e+09,1.79888040078234052662e+09);
INSERT INTO turns VALUES(6,'telegram:4242','OWNER','DONE','Please do it','agent','telegram:4242/15','[]',0,0,0,'',NULL,1.79888040078878545758e+09,1.79888040085678195959e+09);
INSERT INTO turns VALUES(7,'telegram:4242','OWNER','WAITING','Please do it','agent','telegram:4242/18','[]',0,0,0,'',NULL,1.7988804008659079075e+09,1.79888040089175295834e+09);
CREATE TABLE calls ( id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, conversation VARCHAR NOT NULL, turn_id INTEGER, item_id INTEGER, parent_id INTEGER, skill VARCHAR NOT NULL, action VARCHAR NOT NULL, params JSON NOT NULL, tainted BOOLEAN NOT NULL, state VARCHAR(10) NOT NULL, effect VARCHAR NOT NULL, title VARCHAR NOT NULL, authority VARCHAR NOT NULL, card_id INTEGER, scopes JSON NOT NULL, result VARCHAR NOT NULL, result_tainted BOOLEAN NOT NULL, media JSON NOT NULL, links JSON NOT NULL, receipt VARCHAR NOT NULL, undo JSON, at DOUBLE NOT NULL );
INSERT INTO calls VALUES(1,'telegram:4242',2,4,NULL,'scheduler','remind','{"text": "Water the plants", "at": "2099-01-01T09:00", "repeat": "FREQ=WEEKLY"}',0,'CONFIRMED','change','Set a repeating reminder','your message',NULL,'[]','{"id": 1, "at": "2099-01-01T09:00:00+00:00", "repeat": "FREQ=WEEKLY;BYHOUR=9;BYMINUTE=0;BYDAY=TH"}',0,'[]','[]','Reminder set: Water the plants, every Thu at 09:00; next Thu 1 Jan 2099, 09:00 (UTC)','{"function": "restore", "args": {"id": 1, "values": {"state": "ended"}}}',1.79888040061044049257e+09);
INSERT INTO calls VALUES(2,'telegram:4242',3,7,NULL,'memory','remember','{"text": "The owner is vegetarian."}',0,'CONFIRMED','change','Remember this','your message',NULL,'[]','{"id": "#1"}',0,'[]','[]','Remembered: The owner is vegetarian.','{"function": "retract", "args": {"id": 1, "restore": []}}',1.79888040066166615487e+09);
INSERT INTO calls VALUES(3,'telegram:4242',4,10,NULL,'people','save','{"name": "Sam", "email": "sam@example.com"}',0,'CONFIRMED','change','Add Sam to your people','your message',NULL,'[]','{"id": 1, "name": "Sam", "emails": ["sam@example.com"], "phones": []}',0,'[]','[]','Added Sam · sam@example.com','{"function": "revert", "args": {"added": [1]}}',1.79888040071526050574e+09);
INSERT INTO calls VALUES(4,'telegram:4242',5,13,NULL,'lists','add','{"list": "shopping", "items": ["oat milk"]}',0,'CONFIRMED','change','Add to shopping','your message',NULL,'[]','Added.',0,'[]','[]','Added to shopping: oat milk','{"function": "revert", "args": {"added": [1]}}',1.79888040076044797895e+09);
INSERT INTO calls VALUES(5,'telegram:4242',6,16,NULL,'calendar','create','{"title": "Dentist", "start": "2099-01-02T09:00"}',0,'CONFIRMED','change','Add “Dentist”, Fri 2 Jan 2099, 09:00–10:00','your message',NULL,'[]','{"id": 1, "start": "2099-01-02T09:00", "end": "2099-01-02T10:00"}',0,'[]','[]','Added “Dentist”, Fri 2 Jan 2099, 09:00–10:00 (Local)','{"function": "restore", "args": {"calendar": "local", "ticket": {"key": "f6913f14130e62e4b98fb3c42ce282c8.ics", "before": null, "after": "BEGIN:VCALENDAR\r\nVERSION:2.0\r\nPRODID:-//LocalGem//EN\r\nBEGIN:VEVENT\r\nSUMMARY:Dentist\r\nDTSTART:20990102T090000Z\r\nDTEND:20990102T100000Z\r\nDTSTAMP:20270102T090000Z\r\nUID:f6913f14130e62e4b98fb3c42ce282c8\r\nSEQUENCE:0\r\nEND:VEVENT\r\nEND:VCALENDAR\r\n"}}}',1.79888040080601906774e+09);
INSERT INTO calls VALUES(6,'telegram:4242',7,19,NULL,'system','shell','{"command": "touch approved.txt"}',0,'ASKING','act','Run touch approved.txt','',1,'["system: touch with any arguments"]','',0,'[]','[]','',NULL,1.79888040088593339918e+09);
CREATE TABLE cards ( id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, conversation VARCHAR NOT NULL, turn_id INTEGER, text VARCHAR NOT NULL, mirror VARCHAR NOT NULL, expires_at DOUBLE NOT NULL, decision VARCHAR NOT NULL );
INSERT INTO cards VALUES(1,'telegram:4242',7,'🔐 **Run touch approved.txt**
command:
```
touch approved.txt
```

Actions like this always need your approval. It runs with your full access to this computer, and cannot be undone.

Allow for this task covers, until it ends: touch with any arguments.','',1.79896680089023876195e+09,'');
CREATE TABLE outbox ( id INTEGER NOT NULL, token VARCHAR NOT NULL, conversation VARCHAR NOT NULL, slot VARCHAR NOT NULL, turn_id INTEGER, text VARCHAR NOT NULL, tainted BOOLEAN NOT NULL, silent BOOLEAN NOT NULL, links JSON NOT NULL, buttons JSON NOT NULL, taps JSON NOT NULL, file JSON, revision INTEGER NOT NULL, state VARCHAR(7) NOT NULL, doubts INTEGER NOT NULL, parts JSON NOT NULL, last_message_id INTEGER, at DOUBLE NOT NULL, PRIMARY KEY (id), UNIQUE (token) );
INSERT INTO outbox VALUES(1,'_c57g0ImMOdb','telegram:4242','_c57g0ImMOdb',1,'OK',0,0,'[]','[]','{}',NULL,0,'SENT',0,'[{"id": 2, "digest": 199293462, "file": null}]',2,1.79888040057672572141e+09);
INSERT INTO outbox VALUES(2,'hmK6EB47MnJX','telegram:4242','receipt:item_id:4',2,'✅ Reminder set: Water the plants, every Thu at 09:00; next Thu 1 Jan 2099, 09:00 (UTC)',0,1,'[]','[{"label": "Undo", "handler": "undo", "args": [1], "url": "", "style": "", "key": "97c5e852"}]','{"97c5e852": ["undo", [1]]}',NULL,0,'SENT',0,'[{"id": 4, "digest": 3738914362, "file": null}]',4,1.7988804006219184399e+09);
INSERT INTO outbox VALUES(3,'dQfSJxQTgDQK','telegram:4242','dQfSJxQTgDQK',2,'OK',0,0,'[]','[]','{}',NULL,0,'SENT',0,'[{"id": 5, "digest": 199293462, "file": null}]',5,1.7988804006365680695e+09);
INSERT INTO outbox VALUES(4,'eIRQhyzbQkV3','telegram:4242','receipt:item_id:7',3,'✅ Remembered: The owner is vegetarian.',0,1,'[]','[{"label": "Undo", "handler": "undo", "args": [2], "url": "", "style": "", "key": "9583560b"}]','{"9583560b": ["undo", [2]]}',NULL,0,'SENT',0,'[{"id": 7, "digest": 1438006410, "file": null}]',7,1.79888040067036437986e+09);
INSERT INTO outbox VALUES(5,'kHNMXhDli59r','telegram:4242','kHNMXhDli59r',3,'OK',0,0,'[]','[]','{}',NULL,0,'SENT',0,'[{"id": 8, "digest": 199293462, "file": null}]',8,1.79888040068893194194e+09);
INSERT INTO outbox VALUES(6,'4ytugAHLOx0p','telegram:4242','receipt:item_id:10',4,'✅ Added Sam · sam@example.com',0,1,'[]','[{"label": "Undo", "handler": "undo", "args": [3], "url": "", "style": "", "key": "94413c3c"}]','{"94413c3c": ["undo", [3]]}',NULL,0,'SENT',0,'[{"id": 10, "digest": 3334284113, "file": null}]',10,1.79888040072170472143e+09);
INSERT INTO outbox VALUES(7,'djzb3NQ8sqdO','telegram:4242','djzb3NQ8sqdO',4,'OK',0,0,'[]','[]','{}',NULL,0,'SENT',0,'[{"id": 11, "digest": 199293462, "file": null}]',11,1.79888040073524570466e+09);
INSERT INTO outbox VALUES(8,'ltHft2IhHexm','telegram:4242','receipt:item_id:13',5,'✅ Added to shopping: oat milk',0,1,'[]','[{"label": "Undo", "handler": "undo", "args": [4], "url": "", "style": "", "key": "910e2ab9"}]','{"910e2ab9": ["undo", [4]]}',NULL,0,'SENT',0,'[{"id": 13, "digest": 3689985426, "file": null}]',13,1.79888040076710367196e+09);
INSERT INTO outbox VALUES(9,'WnXlwXNIGptm','telegram:4242','WnXlwXNIGptm',5,'OK',0,0,'[]','[]','{}',NULL,0,'SENT',0,'[{"id": 14, "digest": 199293462, "file": null}]',14,1.79888040078225016596e+09);
INSERT INTO outbox VALUES(10,'vjaC2UcBMBCO','telegram:4242','receipt:item_id:16',6,'✅ Added “Dentist”, Fri 2 Jan 2099, 09:00–10:00 (Local)',0,1,'[]','[{"label": "Undo", "handler": "undo", "args": [5], "url": "", "style": "", "key": "90cc408e"}]','{"90cc408e": ["undo", [5]]}',NULL,0,'SENT',0,'[{"id": 16, "digest": 3159333875, "file": null}]',16,1.79888040084057188039e+09);
INSERT INTO outbox VALUES(11,'8zAvhHUqcZZA','telegram:4242','8zAvhHUqcZZA',6,'OK',0,0,'[]','[]','{}',NULL,0,'SENT',0,'[{"id": 17, "digest": 199293462, "file": null}]',17,1.7988804008566882611e+09);
INSERT INTO outbox VALUES(12,'4-RQd4XSMQcP','telegram:4242','card:1',7,'🔐 **Run touch approved.txt**
command:
```
touch approved.txt
```

Actions like this always need your approval. It runs with your full access to this computer, and cannot be undone.

Allow for this task covers, until it ends: touch with any arguments.

Expires Sun 3 Jan 2027, 09:00.',1,0,'[]','[{"label": "Approve", "handler": "decide", "args": [1, "approved"], "url": "", "style": "success", "key": "425a1351"}, {"label": "Deny", "handler": "decide", "args": [1, "denied"], "url": "", "style": "danger", "key": "7d7db759"}, {"label": "Allow for this task", "handler": "decide", "args": [1, "allowed"], "url": "", "style": "", "key": "2cc1bbd7"}]','{"425a1351": ["decide", [1, "approved"]], "7d7db759": ["decide", [1, "denied"]], "2cc1bbd7": ["decide", [1, "allowed"]]}',NULL,0,'SENT',0,'[{"id": 19, "digest": 1777926909, "file": null}]',19,1.79888040089151048659e+09);
CREATE TABLE attachments ( id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, name VARCHAR NOT NULL, path VARCHAR NOT NULL, source VARCHAR NOT NULL, at DOUBLE NOT NULL );
CREATE TABLE charges ( id INTEGER NOT NULL, purpose VARCHAR NOT NULL, model VARCHAR NOT NULL, turn_id INTEGER, dollars DOUBLE NOT NULL, searches INTEGER NOT NULL, at DOUBLE NOT NULL, PRIMARY KEY (id) );
INSERT INTO charges VALUES(1,'chat','gemini-4-hydrogen',1,0.002088,0,1.79888040055924582484e+09);
INSERT INTO charges VALUES(2,'chat','gemini-4-hydrogen',2,0.0023595,0,1.79888040059913396828e+09);
INSERT INTO charges VALUES(3,'chat','gemini-4-hydrogen',2,0.002199,0,1.79888040062467026705e+09);
INSERT INTO charges VALUES(4,'chat','gemini-4-hydrogen',3,0.002388,0,1.79888040065109467511e+09);
INSERT INTO charges VALUES(5,'chat','gemini-4-hydrogen',3,0.0022935,0,1.79888040067503976815e+09);
INSERT INTO charges VALUES(6,'chat','gemini-4-hydrogen',4,0.00249,0,1.798880400703859806e+09);
INSERT INTO charges VALUES(7,'chat','gemini-4-hydrogen',4,0.002379,0,1.79888040072440099715e+09);
INSERT INTO charges VALUES(8,'chat','gemini-4-hydrogen',5,0.002568,0,1.79888040074935555458e+09);
INSERT INTO charges VALUES(9,'chat','gemini-4-hydrogen',5,0.0024405,0,1.79888040076974725723e+09);
INSERT INTO charges VALUES(10,'chat','gemini-4-hydrogen',6,0.0026505,0,1.79888040079382300383e+09);
INSERT INTO charges VALUES(11,'chat','gemini-4-hydrogen',6,0.0025275,0,1.79888040084367346761e+09);
INSERT INTO charges VALUES(12,'chat','gemini-4-hydrogen',7,0.002709,0,1.79888040087090086936e+09);
CREATE TABLE masked ( placeholder VARCHAR NOT NULL, value VARCHAR NOT NULL, PRIMARY KEY (placeholder) );
CREATE TABLE items ( id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, turn_id INTEGER NOT NULL, kind VARCHAR(7) NOT NULL, text VARCHAR NOT NULL, tainted BOOLEAN NOT NULL, label VARCHAR NOT NULL, steps JSON NOT NULL, media JSON NOT NULL, message_id INTEGER, at DOUBLE NOT NULL, FOREIGN KEY(turn_id) REFERENCES turns (id) ON DELETE CASCADE );
INSERT INTO items VALUES(1,1,'TYPED','My code word is plum',0,'Sent Sat 2 Jan 2027, 09:00','[]','[]',1,1.79888040048254847528e+09);
INSERT INTO items VALUES(2,1,'MODEL','OK',0,'','[{"type": "thought", "signature": "++//lnCn9Ot7aRGA3FM1GeRCpdu6mHmYl2uQ32zhKHeStdqTVtbK6bmiyf6IWN2Ogw=="}, {"type": "model_output", "content": [{"type": "text", "text": "OK"}]}]','[]',NULL,1.79888040057512831691e+09);
INSERT INTO items VALUES(3,2,'TYPED','Please do it',0,'Sent Sat 2 Jan 2027, 09:00','[]','[]',3,1.79888040059571146971e+09);
INSERT INTO items VALUES(4,2,'MODEL','',0,'','[{"type": "thought", "signature": "++//0F7cgEUxm0mYgs/E7u9BvuJcIQLRgjSvAy9AyJtMQhhh4jxAUNoG9sV0y2dsuw=="}, {"type": "function_call", "id": "call_1", "name": "execute_skill", "arguments": {"skill_name": "scheduler", "action": "remind", "params": {"text": "Water the plants", "at": "2099-01-01T09:00", "repeat": "FREQ=WEEKLY"}}}]','[]',NULL,1.79888040060956287385e+09);
INSERT INTO items VALUES(5,2,'MODEL','OK',0,'','[{"type": "thought", "signature": "++//xWH1eAo+JmiuPD0t0yXS/A/yoxzLlbfDrr8sHtb46Uq6kVB03A/BGgW1s8IDZg=="}, {"type": "model_output", "content": [{"type": "text", "text": "OK"}]}]','[]',NULL,1.79888040063634228708e+09);
INSERT INTO items VALUES(6,3,'TYPED','Please do it',0,'Sent Sat 2 Jan 2027, 09:00','[]','[]',6,1.79888040064778447152e+09);
INSERT INTO items VALUES(7,3,'MODEL','',0,'','[{"type": "thought", "signature": "++//Ajd7G1TC+BWWA3GbuItdO5L20XREyMwsWFAa6VbWbl67AQgC3jBd+nmf/mJXow=="}, {"type": "function_call", "id": "call_2", "name": "execute_skill", "arguments": {"skill_name": "memory", "action": "remember", "params": {"text": "The owner is vegetarian."}}}]','[]',NULL,1.79888040066133260723e+09);
INSERT INTO items VALUES(8,3,'MODEL','OK',0,'','[{"type": "thought", "signature": "++//NXMgKGrFL122XX3TK1V+4YHnk12VUj8QkLj8vThKEflLHZOLz0Fxmw6DgHgGuA=="}, {"type": "model_output", "content": [{"type": "text", "text": "OK"}]}]','[]',NULL,1.79888040068870759015e+09);
INSERT INTO items VALUES(9,4,'TYPED','Please do it',0,'Sent Sat 2 Jan 2027, 09:00','[]','[]',9,1.79888040070022249224e+09);
INSERT INTO items VALUES(10,4,'MODEL','',0,'','[{"type": "thought", "signature": "++//BK0Qlr7CzPqM2WYU+c73+PEqhvUR1LcQC9Vz7z6mTLEnGc5uzcoAD8cAt7yw1Q=="}, {"type": "function_call", "id": "call_3", "name": "execute_skill", "arguments": {"skill_name": "people", "action": "save", "params": {"name": "Sam", "email": "sam@example.com"}}}]','[]',NULL,1.79888040071490979193e+09);
INSERT INTO items VALUES(11,4,'MODEL','OK',0,'','[{"type": "thought", "signature": "++//r4WxSHtSOj1MiIr/8anOgwAob/q6lOCV5eU3Ng5VwL4bifJLsQ7QYoJgo2HYug=="}, {"type": "model_output", "content": [{"type": "text", "text": "OK"}]}]','[]',NULL,1.79888040073502302167e+09);
INSERT INTO items VALUES(12,5,'TYPED','Please do it',0,'Sent Sat 2 Jan 2027, 09:00','[]','[]',12,1.79888040074585723879e+09);
INSERT INTO items VALUES(13,5,'MODEL','',0,'','[{"type": "thought", "signature": "++//bItUgPlWGj0KLCmNeO36EXJ9RX3Hk669EPDvut7Mshz/2jmwkEeyM773aHEbqQ=="}, {"type": "function_call", "id": "call_4", "name": "execute_skill", "arguments": {"skill_name": "lists", "action": "add", "params": {"list": "shopping", "items": ["oat milk"]}}}]','[]',NULL,1.79888040076012039182e+09);
INSERT INTO items VALUES(14,5,'MODEL','OK',0,'','[{"type": "thought", "signature": "++//KB0Q1vbBwoLE+qF8oYPSUE4V9WL8FZu7XFTaTtCwDZ7TjAzqPlsXRvP5GO09qw=="}, {"type": "model_output", "content": [{"type": "text", "text": "OK"}]}]','[]',NULL,1.79888040078202557565e+09);
INSERT INTO items VALUES(15,6,'TYPED','Please do it',0,'Sent Sat 2 Jan 2027, 09:00','[]','[]',15,1.79888040079025912287e+09);
INSERT INTO items VALUES(16,6,'MODEL','',0,'','[{"type": "thought", "signature": "++//FLTNVrTFi6kOd5/NCqjYrk5Sj+mRIfD6nLOQ2OTRYaG2oPSVQTzXgXR2h4w0vA=="}, {"type": "function_call", "id": "call_5", "name": "execute_skill", "arguments": {"skill_name": "calendar", "action": "create", "params": {"title": "Dentist", "start": "2099-01-02T09:00"}}}]','[]',NULL,1.79888040080567812922e+09);
INSERT INTO items VALUES(17,6,'MODEL','OK',0,'','[{"type": "thought", "signature": "++//lBCZQsW2FW7a1J1sjA5iLf/RCOOoSli0qNVQTTrlxWVQGSSDJFhFEYyqwNJX7A=="}, {"type": "model_output", "content": [{"type": "text", "text": "OK"}]}]','[]',NULL,1.79888040085644865034e+09);
INSERT INTO items VALUES(18,7,'TYPED','Please do it',0,'Sent Sat 2 Jan 2027, 09:00','[]','[]',18,1.79888040086729097369e+09);
INSERT INTO items VALUES(19,7,'MODEL','',0,'','[{"type": "thought", "signature": "++//UVX5LVMzMYaRSOld2MhVQjRYwvjLdpKEhSga4P82f1EC2yPVG6NLOAcz3d9q+Q=="}, {"type": "function_call", "id": "call_6", "name": "execute_skill", "arguments": {"skill_name": "system", "action": "shell", "params": {"command": "touch approved.txt"}}}]','[]',NULL,1.79888040088557696338e+09);
CREATE TABLE browser_errands ( id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, conversation VARCHAR NOT NULL, task VARCHAR NOT NULL, url VARCHAR NOT NULL, signed_in BOOLEAN NOT NULL, files JSON NOT NULL, steps JSON, name VARCHAR, UNIQUE (name) );
CREATE TABLE calendar_events ( "key" VARCHAR NOT NULL, text VARCHAR NOT NULL, PRIMARY KEY ("key") );
INSERT INTO calendar_events VALUES('f6913f14130e62e4b98fb3c42ce282c8.ics','BEGIN:VCALENDAR
VERSION:2.0
PRODID:-//LocalGem//EN
BEGIN:VEVENT
SUMMARY:Dentist
DTSTART:20990102T090000Z
DTEND:20990102T100000Z
DTSTAMP:20270102T090000Z
UID:f6913f14130e62e4b98fb3c42ce282c8
SEQUENCE:0
END:VEVENT
END:VCALENDAR
');
CREATE TABLE calendar_handles ( id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, calendar VARCHAR NOT NULL, "key" VARCHAR NOT NULL, occurrence VARCHAR NOT NULL );
INSERT INTO calendar_handles VALUES(1,'local','f6913f14130e62e4b98fb3c42ce282c8.ics','');
CREATE TABLE subscriptions ( id INTEGER NOT NULL, url VARCHAR NOT NULL, title VARCHAR NOT NULL, active BOOLEAN NOT NULL, seen JSON NOT NULL, turn_id INTEGER, given JSON NOT NULL, trouble VARCHAR NOT NULL, PRIMARY KEY (id), UNIQUE (url) );
CREATE TABLE list_rows ( id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, list VARCHAR NOT NULL, text VARCHAR NOT NULL, amount VARCHAR, unit VARCHAR NOT NULL, day VARCHAR NOT NULL, done BOOLEAN NOT NULL, tainted BOOLEAN NOT NULL );
INSERT INTO list_rows VALUES(1,'shopping','oat milk',NULL,'','2027-01-02',0,0);
CREATE TABLE mail_handles ( id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, account VARCHAR NOT NULL, folder VARCHAR NOT NULL, validity INTEGER NOT NULL, uid INTEGER NOT NULL, message_id VARCHAR NOT NULL, line VARCHAR NOT NULL, filed BOOLEAN NOT NULL );
CREATE TABLE mail_accepted ( message_id VARCHAR NOT NULL, answer VARCHAR NOT NULL, PRIMARY KEY (message_id) );
CREATE TABLE mail_watches ( id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, conversation VARCHAR NOT NULL, sender VARCHAR NOT NULL, words VARCHAR NOT NULL, active BOOLEAN NOT NULL, validity INTEGER NOT NULL, last_uid INTEGER NOT NULL, due_at DOUBLE NOT NULL, failures INTEGER NOT NULL );
CREATE TABLE memories ( id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, sort VARCHAR(8) NOT NULL, text VARCHAR NOT NULL, tainted BOOLEAN NOT NULL, at DOUBLE NOT NULL, speaker VARCHAR NOT NULL, conversation VARCHAR NOT NULL, spot INTEGER NOT NULL, ref VARCHAR NOT NULL, turn_id INTEGER, details JSON NOT NULL, replaced_by INTEGER, UNIQUE (spot) );
INSERT INTO memories VALUES(1,'FACT','The owner is vegetarian.',0,1.7988804006668989658e+09,'','',1048576,'',3,'{"how": "asked", "quote": ""}',NULL);
INSERT INTO memories VALUES(2,'MESSAGE','My code word is plum',0,1.79888040048254847528e+09,'the owner','telegram:4242',2097153,'item:1',1,'{}',NULL);
INSERT INTO memories VALUES(3,'MESSAGE','OK',0,1.79888040057512831691e+09,'LocalGem','telegram:4242',2097154,'item:2',1,'{}',NULL);
INSERT INTO memories VALUES(4,'MESSAGE','Please do it',0,1.79888040059571146971e+09,'the owner','telegram:4242',2097155,'item:3',2,'{}',NULL);
INSERT INTO memories VALUES(5,'MESSAGE','OK',0,1.79888040063634228708e+09,'LocalGem','telegram:4242',2097156,'item:5',2,'{}',NULL);
INSERT INTO memories VALUES(6,'MESSAGE','Please do it',0,1.79888040064778447152e+09,'the owner','telegram:4242',2097157,'item:6',3,'{}',NULL);
CREATE TABLE memory_vectors ( id INTEGER NOT NULL, numbers BLOB NOT NULL, PRIMARY KEY (id), FOREIGN KEY(id) REFERENCES memories (id) ON DELETE CASCADE );
CREATE VIRTUAL TABLE memory_terms USING fts5(terms, tokenize=ascii, detail=none);
INSERT INTO memory_terms(rowid,terms) VALUES(1048576,'vegetarian is owner the');
INSERT INTO memory_terms(rowid,terms) VALUES(2097153,'plum is my code word');
INSERT INTO memory_terms(rowid,terms) VALUES(2097154,'ok');
INSERT INTO memory_terms(rowid,terms) VALUES(2097155,'pleas it do');
INSERT INTO memory_terms(rowid,terms) VALUES(2097156,'ok');
INSERT INTO memory_terms(rowid,terms) VALUES(2097157,'pleas it do');
CREATE TABLE people ( id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, name VARCHAR NOT NULL, nickname VARCHAR NOT NULL, relationship VARCHAR NOT NULL, birthday VARCHAR NOT NULL, emails JSON NOT NULL, phones JSON NOT NULL, address VARCHAR NOT NULL, notes JSON NOT NULL, last_contact VARCHAR NOT NULL, touch_days INTEGER NOT NULL, touch_since VARCHAR NOT NULL, photo VARCHAR NOT NULL, tainted BOOLEAN NOT NULL );
INSERT INTO people VALUES(1,'Sam','','','','["sam@example.com"]','[]','','[]','',0,'','',0);
CREATE TABLE schedules ( id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, kind VARCHAR NOT NULL, state VARCHAR NOT NULL, conversation VARCHAR NOT NULL, text VARCHAR NOT NULL, tainted BOOLEAN NOT NULL, due_at DOUBLE NOT NULL, repeat VARCHAR NOT NULL, clock VARCHAR NOT NULL, task JSON NOT NULL, last JSON NOT NULL, failures INTEGER NOT NULL, trouble VARCHAR NOT NULL, source VARCHAR NOT NULL, turn_id INTEGER );
INSERT INTO schedules VALUES(1,'reminder','active','telegram:4242','Water the plants',0,4070941200.0,'FREQ=WEEKLY;BYHOUR=9;BYMINUTE=0;BYDAY=TH','2099-01-01T09:00:00','{}','{}',0,'','telegram:4242/3',2);
CREATE TABLE held_news ( id INTEGER NOT NULL, schedule_id INTEGER NOT NULL, text VARCHAR NOT NULL, links JSON NOT NULL, PRIMARY KEY (id), FOREIGN KEY(schedule_id) REFERENCES schedules (id) ON DELETE CASCADE );
CREATE TABLE skill_versions ( id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, name VARCHAR NOT NULL, number INTEGER NOT NULL, state VARCHAR NOT NULL, digest VARCHAR NOT NULL, manifest JSON NOT NULL, origin VARCHAR NOT NULL, at DOUBLE NOT NULL, archive BLOB NOT NULL );
CREATE INDEX inbox_pending ON inbox (handled, conversation);
CREATE INDEX inbox_message ON inbox (conversation, message_id);
CREATE INDEX ix_turns_state ON turns (state);
CREATE INDEX turns_in ON turns (conversation, id);
CREATE INDEX ix_calls_card_id ON calls (card_id);
CREATE INDEX ix_calls_turn_id ON calls (turn_id);
CREATE INDEX ix_calls_state ON calls (state);
CREATE INDEX ix_calls_conversation ON calls (conversation);
CREATE INDEX ix_cards_decision ON cards (decision);
CREATE INDEX outbox_pending ON outbox (state, conversation);
CREATE INDEX outbox_message ON outbox (conversation, last_message_id);
CREATE INDEX outbox_slot ON outbox (conversation, slot);
CREATE INDEX ix_attachments_path ON attachments (path);
CREATE INDEX ix_attachments_source ON attachments (source);
CREATE INDEX charges_by_time ON charges (at, dollars);
CREATE INDEX ix_items_turn_id ON items (turn_id);
CREATE INDEX ix_calendar_handles_key ON calendar_handles ("key");
CREATE INDEX list_rows_open ON list_rows (list, done);
CREATE INDEX mail_place ON mail_handles (folder, uid);
CREATE INDEX memories_in ON memories (conversation, ref);
CREATE INDEX ix_memories_turn_id ON memories (turn_id);
CREATE INDEX ix_memories_replaced_by ON memories (replaced_by);
CREATE INDEX ix_memories_at ON memories (at);
CREATE INDEX memories_by_sort ON memories (sort, at);
CREATE TRIGGER memory_deleted AFTER DELETE ON memories BEGIN DELETE FROM memory_terms WHERE rowid = old.spot; END;
CREATE INDEX schedules_due ON schedules (state, due_at);
CREATE INDEX ix_skill_versions_state ON skill_versions (state);
CREATE INDEX ix_skill_versions_name ON skill_versions (name);
