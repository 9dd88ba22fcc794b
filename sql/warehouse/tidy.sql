-- Frees the memory and the names of tonight's batch, for the steps that follow on the same connection.
drop view if exists temp.batch;
drop view if exists temp.batch_wanted;
drop view if exists temp.batch_ids;
drop view if exists temp.batch_known;
drop table if exists temp.batch_users;
drop table if exists temp.batch_items;
drop table if exists temp.erased_users;
drop table if exists temp.arrivals;
drop table if exists temp.incoming;
