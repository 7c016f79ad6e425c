-- Input for sqlite.sh.
create table t(id integer primary key, k text, j text);

with recursive n(i) as (select 1 union all select i + 1 from n where i < 120000)
insert into t
select i, printf('key%05d', i * 7919 % 10007), json_object('a', i, 'b', json_array(i % 13, hex(i)))
from n;

create index tk on t(k);

select count(*), sum(length(g))
from (select group_concat(upper(k) || json_extract(j, '$.b[1]')) g from t group by k);

select sum(length(replace(lower(j), 'a', 'xyz'))) from t;

select count(*) from t, json_each(t.j) where t.id % 2 = 0;
