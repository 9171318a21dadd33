from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("shop", "0003_rename")]
    operations = [
        migrations.AlterUniqueTogether("Coupon", set()),
        migrations.RemoveIndex("Coupon", "by_amount"),
        migrations.RemoveField("Coupon", "note"),
        migrations.RemoveField("Coupon", "title"),
    ]
