# What `rails db:migrate VERSION=N` runs, on the database of DATABASE_URL.
require "active_record"

ActiveRecord::Base.establish_connection
ActiveRecord::MigrationContext.new(File.join(__dir__, "rails"), ActiveRecord::SchemaMigration).migrate(Integer(ARGV[0]))
