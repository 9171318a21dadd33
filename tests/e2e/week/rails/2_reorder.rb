class Reorder < ActiveRecord::Migration[6.1]
  def change
    rename_column :shop_coupon, :slug, :path
    change_column :shop_coupon, :amount, :bigint, first: true
    rename_index :shop_coupon, "index_shop_coupon_on_path", "by_path"
  end
end
