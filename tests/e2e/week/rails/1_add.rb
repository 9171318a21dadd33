class Add < ActiveRecord::Migration[6.1]
  def change
    add_column :shop_coupon, :stock, :integer, first: true
    add_column :shop_coupon, :slug, :string, limit: 20
    add_index :shop_coupon, :slug, unique: true
    # On SQLite, Rails remakes a table without the UNIQUE that Django has put on its column.
    add_index :shop_coupon, :code, unique: true
  end
end
