-- Why a worker claims no job.
ALTER TABLE workers ADD COLUMN trouble TEXT;
